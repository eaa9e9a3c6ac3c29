// Runs any compiled model for engines.py. Tensors travel as JSON, with their bytes in base 64.

function decoded({ array, data, shape }) {
  if (array === "Array") return { data, shape };
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  return { data: new globalThis[array](bytes.buffer), shape };
}

function encoded({ data, shape }) {
  if (Array.isArray(data)) return { array: "Array", data, shape };
  const bytes = new Uint8Array(data.buffer);
  let text = "";
  for (let i = 0; i < bytes.length; i += 8192) text += String.fromCharCode(...bytes.subarray(i, i + 8192));
  return { array: data.constructor.name, data: btoa(text), shape };
}

const mapped = (entries, change) => entries.map(([name, tensor]) => [name, change(tensor)]);
let net, inputs;

/** Gives the milliseconds, as the next two do. */
export async function load(url) {
  const start = performance.now();
  net = await (await import(url)).load();
  return performance.now() - start;
}

export function run(entries) {
  inputs = Object.fromEntries(mapped(entries, decoded));
  const start = performance.now();
  const outputs = net.run(inputs, { seed: 0 });
  return [performance.now() - start, mapped(Object.entries(outputs), encoded)];
}

/** A browser's clock is coarse, so short runs are timed together. */
export function repeat(milliseconds) {
  const start = performance.now();
  let runs = 0;
  do {
    net.run(inputs);
    ++runs;
  } while (performance.now() - start < milliseconds);
  return (performance.now() - start) / runs;
}
