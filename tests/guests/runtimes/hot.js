// Code hot enough to be compiled, a collection, a worker thread and a timer.
const { Worker } = require("node:worker_threads");

let sum = 0;
for (let i = 0; i < 2e6; i++) sum = (sum + [i, i + 1].length * i) % 1000003;
const worker = new Worker('require("node:worker_threads").parentPort.postMessage(6 * 7)', { eval: true });
worker.on("message", (answer) => setTimeout(() => console.log(sum, answer), 10));
