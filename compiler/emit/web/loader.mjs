/**
 * A tensor's elements in row-major order, and its shape.
 * @template Data
 * @typedef {{ data: Data, shape: number[] }} Tensor
 */
/**
 * An input needs no shape if its length leaves only one.
 * @template Data
 * @typedef {Data | { data: Data, shape: readonly number[] }} Input
 */
/**
 * @typedef {object} Net
 * @property {(inputs: Inputs, options?: { seed?: number | bigint }) => Outputs} run
 *   Returns tensors that are yours to keep. The same seed draws the same random numbers.
 */
/** @typedef {string | URL | Response | BufferSource | WebAssembly.Module} Source */

/**
 * Loads the model, by default from the file beside this one.
 * @param {Source | Promise<Source>} [source]
 * @returns {Promise<Net>}
 */
export async function load(source = model.url()) {
  const module = await compile(await source);
  const [stamp] = WebAssembly.Module.customSections(module, "ingot");
  if (!stamp || decoder.decode(stamp) !== model.stamp) {
    throw new Error("the .wasm and the .mjs are not from the same compile");
  }
  const runner = new Runner((await WebAssembly.instantiate(module)).exports);
  return { run: (inputs, { seed = Math.floor(Math.random() * 2 ** 53) } = {}) => runner.run(inputs, seed) };
}

/**
 * @typedef {object} Port An input or an output.
 * @property {string} name
 * @property {string} type
 * @property {any} array The class of its data.
 * @property {(number | string)[]} shape A string names a free size, and "?" is one that a run works out.
 * @property {boolean} [dependsOnData]
 * @property {readonly (string | bigint)[]} [keys]
 */
/**
 * @typedef {object} Call The arguments of the model's functions. Arenas, tensors and shapes are addresses.
 * @property {bigint} seed
 * @property {bigint[]} sizes
 * @property {number} arena
 * @property {number} arenaBytes
 * @property {number} arenaCapacity
 * @property {number[]} inputs
 * @property {number[]} outputs
 * @property {number[]} capacities
 * @property {number[]} shapes
 */

const MOST_BYTES = 2 ** 31;
const PAGE_BYTES = 2 ** 16;
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {readonly number[]} shape */
const product = (shape) => shape.reduce((a, b) => a * b, 1);
/** @param {Port} port A string is a pointer. */
const bytesOf = (port) => port.array.BYTES_PER_ELEMENT ?? 4;
/** @param {Port} port @param {string} text */
const about = (port, text) => `input ${JSON.stringify(port.name)} ${text}`;
/** @param {unknown} value Unlike instanceof, it knows the arrays of other frames. */
const classOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

/** @param {Source} source @returns {Promise<WebAssembly.Module>} */
async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (typeof source === "string") source = new URL(source, globalThis.location?.href ?? import.meta.url);
  if (source instanceof URL && source.protocol === "file:") {
    const files = "node:fs/promises"; // a variable, so that bundlers leave it alone
    const { readFile } = await import(/* webpackIgnore: true */ /* @vite-ignore */ files);
    return WebAssembly.compile(await readFile(source));
  }
  if (source instanceof URL) source = await fetch(source.href);
  if (!("ok" in Object(source))) return WebAssembly.compile(/** @type {BufferSource} */ (source));
  const response = /** @type {Response} */ (source);
  if (!response.ok) throw new Error(`cannot load ${response.url}: status ${response.status}`);
  return response.headers.get("Content-Type") === "application/wasm"
    ? WebAssembly.compileStreaming(response)
    : WebAssembly.compile(await response.arrayBuffer());
}

/**
 * An input's elements as a typed array, or as the UTF-8 of each string.
 * @param {Port} port
 * @param {any} data
 * @returns {any}
 */
function elementsOf(port, data) {
  const { type, array } = port;
  const alias = type === "uint8" ? "Uint8ClampedArray" : type === "float16" ? "Float16Array" : "";
  if (type !== "string" && [array.name, alias].includes(classOf(data))) return data;
  const holdsBits = !/^(string|bool|float(32|64)|u?int(8|16|32|64))$/.test(type);
  if (holdsBits || !Array.isArray(data)) {
    const wanted = holdsBits ? `${array.name} of its bits` : array.name;
    throw new TypeError(about(port, `is ${type}: expected ${wanted}, got ${classOf(data)}`));
  }
  const elements = new array(data.length);
  for (let i = 0; i < data.length; ++i) {
    const value = data[i];
    let fits;
    if (type === "string") {
      fits = typeof value === "string" && !value.includes("\0");
      if (fits) elements[i] = encoder.encode(`${value}\0`);
    } else if (type.startsWith("float")) {
      fits = typeof value === "number";
      if (fits) elements[i] = value;
    } else {
      fits = type === "bool" ? [false, true, 0, 1].includes(value) : Number.isInteger(value) || typeof value === "bigint";
      if (fits) elements[i] = bytesOf(port) === 8 ? BigInt(value) : Number(value);
      fits &&= elements[i] == value; // or it has wrapped
    }
    if (fits) continue;
    const text = typeof value === "string" ? JSON.stringify(value) : Array.isArray(value) ? "an array" : String(value);
    throw new TypeError(about(port, `is ${type}, and cannot hold ${text} at index ${i}`));
  }
  return elements;
}

/**
 * Checks an input's shape, or infers it, and adds what it says of the free sizes to `sizes`.
 * @param {Port} port
 * @param {number} length
 * @param {readonly number[] | undefined} given
 * @param {Map<string, number>} sizes
 */
function bindShape(port, length, given, sizes) {
  const known = port.shape.map((size) => (typeof size === "string" ? sizes.get(size) : size));
  const describe = () => port.shape.map((size, axis) => (size === known[axis] || known[axis] === undefined ? size : `${size}=${known[axis]}`));
  const fail = (/** @type {string} */ problem) => new RangeError(about(port, `${problem}; the model takes [${describe().join(", ")}]`));

  let shape = given;
  if (shape === undefined) {
    const rest = product(known.map((size) => size ?? 1));
    const open = known.filter((size) => size === undefined).length;
    if (open > 1 || (open === 1 && rest === 0)) throw fail("needs a shape, as in { data, shape }");
    if (open === 1 ? length % rest !== 0 : length !== rest) throw fail(`has ${length} elements`);
    shape = known.map((size) => size ?? length / rest);
  }
  if (!Array.isArray(shape)) throw new TypeError(about(port, "has a shape that is not an Array"));
  const wrongShape = () => fail(`has the shape [${shape?.join(", ")}]`);
  if (shape.length !== known.length) throw wrongShape();
  for (const [axis, wanted] of port.shape.entries()) {
    const size = shape[axis];
    if (!Number.isSafeInteger(size) || size < 0) throw wrongShape();
    if (typeof wanted === "string" && !sizes.has(wanted)) sizes.set(wanted, size);
    if (size !== (typeof wanted === "string" ? sizes.get(wanted) : wanted)) throw wrongShape();
  }
  if (length !== product(shape)) {
    throw new RangeError(about(port, `has ${length} elements, and the shape [${shape.join(", ")}]`));
  }
}

/** @param {any} inputs */
function checkInputs(inputs) {
  if (typeof inputs !== "object" || inputs === null || ArrayBuffer.isView(inputs) || Array.isArray(inputs)) {
    throw new TypeError("run takes an object, with a property for each input");
  }
  const names = new Set(model.inputs.map((port) => port.name));
  for (const name of Object.keys(inputs)) {
    if (names.has(name) || model.unusedInputs.includes(name)) continue;
    throw new TypeError(`there is no input ${JSON.stringify(name)}; the model takes ${JSON.stringify([...names])}`);
  }
  const tensors = model.inputs.map((port) => {
    const input = Object.getOwnPropertyDescriptor(inputs, port.name) && inputs[port.name];
    if (input === undefined || input === null) throw new TypeError(about(port, "is missing"));
    return { port, data: elementsOf(port, input.data ?? input), shape: input.shape };
  });

  // Those that say most go first, since they may settle the sizes of the others.
  const doubt = (/** @type {(typeof tensors)[0]} */ { port, shape }) => (shape ? 0 : port.shape.filter((size) => typeof size === "string").length);
  /** @type {Map<string, number>} */
  const sizes = new Map();
  for (const { port, data, shape } of [...tensors].sort((a, b) => doubt(a) - doubt(b))) {
    bindShape(port, data.length, shape, sizes);
  }
  return { tensors, sizes: model.sizes.map((name) => BigInt(sizes.get(name) ?? 0)) };
}

/** An instance of the model. A run lays out its tensors and its arena after the weights. */
class Runner {
  /** @param {any} wasm Its exports. */
  constructor(wasm) {
    this.wasm = wasm;
    /** @type {WebAssembly.Memory} */
    this.memory = wasm.memory;
    this.start = this.memory.buffer.byteLength;
    this.end = this.start;
    // For what data decides the size of: these were enough last time.
    this.arenaCapacity = 4096;
    this.capacities = model.outputs.map(() => 1024);
  }

  /** @param {Inputs} inputs @param {number | bigint} seed @returns {any} */
  run(inputs, seed) {
    if (typeof seed !== "bigint" && !Number.isInteger(seed)) throw new TypeError("the seed is not an integer");
    const { tensors, sizes } = checkInputs(inputs);
    this.end = this.start;
    /** @type {Call} */
    const call = {
      seed: BigInt(seed),
      sizes,
      inputs: tensors.map(({ port, data }) => (port.type === "string" ? this.writeStrings(data) : this.write(data))),
      shapes: model.outputs.map(({ shape }) => this.write(BigInt64Array.from(shape, (size) => BigInt(typeof size === "string" ? 0 : size)))),
      arena: 0,
      arenaBytes: 0,
      arenaCapacity: this.arenaCapacity,
      outputs: [],
      capacities: [],
    };
    this.check(model.shapes(this.wasm, call));
    call.capacities = model.outputs.map((port, i) => (port.dependsOnData ? this.capacities[i] : product(this.shapeOf(call, i))));
    this.runUntilItFits(call);
    this.arenaCapacity = call.arenaCapacity;
    this.capacities = call.capacities;
    return Object.fromEntries(model.outputs.map((port, i) => [port.name, this.read(port, call.outputs[i], this.shapeOf(call, i))]));
  }

  /** @param {Call} call */
  runUntilItFits(call) {
    const inputsEnd = this.end;
    for (;;) {
      this.end = inputsEnd;
      call.outputs = model.outputs.map((port, i) => this.allocate(call.capacities[i] * bytesOf(port)));
      call.arenaBytes = model.arenaBytes(this.wasm, call); // 0 if the sizes are wrong, and the run says why
      call.arena = this.allocate(call.arenaBytes);
      const status = model.run(this.wasm, call);
      if (status === model.arenaTooSmall) {
        call.arenaCapacity *= 2;
        if (call.arenaBytes === 0 || call.arenaCapacity >= MOST_BYTES) throw outOfMemory();
      } else if (status === model.outputTooSmall) {
        this.growOutputs(call);
      } else {
        return this.check(status);
      }
    }
  }

  /** At least twofold, since a loop tells only what it has needed so far. @param {Call} call */
  growOutputs(call) {
    const needs = model.outputs.map((_, i) => product(this.shapeOf(call, i)));
    const isKnown = needs.some((need, i) => need > call.capacities[i]);
    call.capacities = call.capacities.map((capacity, i) => {
      const isShort = isKnown ? needs[i] > capacity : model.outputs[i].dependsOnData;
      return isShort ? Math.max(needs[i], 2 * capacity) : capacity;
    });
  }

  /** @param {number} status */
  check(status) {
    if (status !== 0) throw new Error(this.readString(model.error(this.wasm, status)));
  }

  /** Growing the memory spoils every view of it, so none is kept. @param {number} bytes */
  allocate(bytes, alignment = 64) {
    const address = Math.ceil(this.end / alignment) * alignment;
    this.end = address + bytes;
    if (this.end >= MOST_BYTES) throw outOfMemory();
    const lack = this.end - this.memory.buffer.byteLength;
    if (lack > 0) this.memory.grow(Math.ceil(lack / PAGE_BYTES));
    return address;
  }

  /** @param {ArrayBufferView} view */
  write({ buffer, byteOffset, byteLength }, alignment = 64) {
    const address = this.allocate(byteLength, alignment);
    new Uint8Array(this.memory.buffer).set(new Uint8Array(buffer, byteOffset, byteLength), address);
    return address;
  }

  /** @param {Uint8Array[]} strings */
  writeStrings(strings) {
    return this.write(Uint32Array.from(strings, (bytes) => this.write(bytes, 1)));
  }

  /** @param {Call} call @param {number} output */
  shapeOf(call, output) {
    const rank = model.outputs[output].shape.length;
    return Array.from(new BigInt64Array(this.memory.buffer, call.shapes[output], rank), Number);
  }

  /** @param {Port} port @param {number} address @param {number[]} shape */
  read({ type, array, keys }, address, shape) {
    const view = new (type === "string" ? Uint32Array : array)(this.memory.buffer, address, product(shape));
    const data = type === "string" ? Array.from(view, (start) => this.readString(start)) : view.slice();
    return keys ? { data, shape, keys: [...keys] } : { data, shape };
  }

  /** @param {number} address */
  readString(address) {
    const bytes = new Uint8Array(this.memory.buffer, address);
    return decoder.decode(bytes.subarray(0, bytes.indexOf(0)));
  }
}

function outOfMemory() {
  return new RangeError("this run needs more than the 2 GiB that a model can have");
}
