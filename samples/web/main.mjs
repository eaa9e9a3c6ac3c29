import { load } from "./digits.mjs";

const canvas = document.querySelector("canvas");
const output = document.querySelector("output");
const net = await load();
let strokes = []; // each a list of points

function draw(context, width, place = (point) => point) {
  Object.assign(context, { lineWidth: width, lineCap: "round", lineJoin: "round" });
  context.clearRect(0, 0, context.canvas.width, context.canvas.height);
  context.beginPath();
  for (const stroke of strokes) {
    context.moveTo(...place(stroke[0]));
    for (const point of stroke) context.lineTo(...place(point));
  }
  context.stroke();
}

/** As in the training data: the digit fills a bitmap of 32 by 32, and a pixel is the ink in 4 by 4. */
function image() {
  const [xs, ys] = [0, 1].map((axis) => strokes.flat().map((point) => point[axis]));
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const scaleY = 27 / Math.max(bottom - top, 1);
  const scaleX = Math.min(scaleY, 16 / Math.max(right - left, 1));
  const bitmap = new OffscreenCanvas(32, 32).getContext("2d");
  const [middleX, middleY] = [(left + right) / 2, (top + bottom) / 2];
  draw(bitmap, 5.5, ([x, y]) => [16 + (x - middleX) * scaleX, 16 + (y - middleY) * scaleY]);

  const { data } = bitmap.getImageData(0, 0, 32, 32);
  const pixels = new Float32Array(64);
  for (let y = 0; y < 32; ++y) {
    for (let x = 0; x < 32; ++x) pixels[(y >> 2) * 8 + (x >> 2)] += data[(y * 32 + x) * 4 + 3] / 255 / 16;
  }
  return pixels;
}

function classify() {
  const { probabilities } = net.run({ image: image() });
  const best = Math.max(...probabilities.data);
  return `${probabilities.data.indexOf(best)} (${Math.round(100 * best)}%)`;
}

function show() {
  draw(canvas.getContext("2d"), 16);
  output.value = strokes.length > 0 ? classify() : "Draw a digit";
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  strokes.push([[event.offsetX, event.offsetY]]);
  show();
};
canvas.onpointermove = (event) => {
  if (!canvas.hasPointerCapture(event.pointerId)) return;
  strokes.at(-1).push([event.offsetX, event.offsetY]);
  show();
};
document.querySelector("button").onclick = () => {
  strokes = [];
  show();
};
show();
