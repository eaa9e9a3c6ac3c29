"""The parts of ONNX Runtime that Ingot lacks. A program may import them, but not use them."""

from typing import Any, NoReturn

from ._errors import Refused


def refuse(feature: str) -> NoReturn:
    raise Refused(f"{feature} is not supported by Ingot, which stands in for ONNX Runtime here")


def absent(name: str, *factories: str) -> Any:
    """A class or function that refuses to be called, as do its static methods `factories`."""

    def call(*arguments: object, **keywords: object) -> NoReturn:
        refuse(name)

    return type(name, (), dict.fromkeys(("__new__", *factories), staticmethod(call)))


AdapterFormat = absent("AdapterFormat", "read_adapter")
LoraAdapter = absent("LoraAdapter")
ModelCompiler = absent("ModelCompiler")
ModelPackage = absent("ModelPackage", "open")
ModelPackageComponentContext = absent("ModelPackageComponentContext")
ModelPackageContext = absent("ModelPackageContext")
ModelPackageOptions = absent("ModelPackageOptions")
OrtEpAssignedNode = absent("OrtEpAssignedNode")
OrtEpAssignedSubgraph = absent("OrtEpAssignedSubgraph")
OrtEpContextData = absent("OrtEpContextData")
OrtEpContextDataBuffer = absent("OrtEpContextDataBuffer")
OrtExternalInitializerInfo = absent("OrtExternalInitializerInfo")
OrtSyncStream = absent("OrtSyncStream")
SparseTensor = absent("SparseTensor", "sparse_coo_from_numpy", "sparse_csr_from_numpy")
register_execution_provider_library = absent("register_execution_provider_library")
unregister_execution_provider_library = absent("unregister_execution_provider_library")
