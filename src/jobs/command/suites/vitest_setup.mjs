// Runs before each file of benchmarks. Vitest has no option for how long they measure, so this sets it in tinybench.

const { Bench, Task } = await import(/* @vite-ignore */ process.env.WORDSTORM_TINYBENCH);

const SHORT = { time: 50, iterations: 5, warmupTime: 50, warmupIterations: 2 };
const SHORTEST = { time: 0, iterations: 1, warmupTime: 0, warmupIterations: 1 };
const defaults = new Bench();

function shorten(bench) {
  if (process.env.WORDSTORM_IS_LISTING) {
    Object.assign(bench, SHORTEST);
  }
  if (process.env.WORDSTORM_ITERATIONS) {
    Object.assign(bench, SHORTEST, { iterations: Number(process.env.WORDSTORM_ITERATIONS), throws: true });
    return;
  }
  for (const [option, value] of Object.entries(SHORT)) {
    // What a benchmark has set for itself is kept.
    if (bench[option] === defaults[option]) bench[option] = value;
  }
  // Otherwise a benchmark that throws would only lack its figures, and the run would succeed.
  bench.throws = true;
}

function before(prototype, method, benchOf) {
  const original = prototype[method];
  prototype[method] = function (...parameters) {
    const bench = benchOf(this);
    if (bench) shorten(bench);
    return original.apply(this, parameters);
  };
}

// Up to version 4, vitest runs each task by itself. From version 5, it runs a whole bench.
before(Task.prototype, "warmup", (task) => task.bench);
before(Bench.prototype, "run", (bench) => bench);
