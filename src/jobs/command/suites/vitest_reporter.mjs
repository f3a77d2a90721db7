// A vitest reporter that runs just the benchmarks that wordstorm asks for, and reports their times.

import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const request = JSON.parse(readFileSync(process.env.WORDSTORM_REQUEST, "utf8"));

function namePattern() {
  if (request.chosen.length > 0) {
    return new RegExp(`^ ?(?:${request.chosen.map((entry) => entry.selector).join("|")})$`);
  }
  return request.filter ? new RegExp(request.filter) : undefined;
}

// Versions differ in what they put between a group's name and a benchmark's.
function selectorOf(names) {
  return names.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join(" (?:> )?");
}

// Yields the task and all that are in it, each with the names that lead to it from the file.
function* walk(task, names) {
  yield [task, names];
  for (const child of task.tasks ?? []) {
    yield* walk(child, [...names, child.name]);
  }
}

// Vitest gives the same mode to a task that the filter leaves out and to one that skips itself.
function hasSkippedItself(task, names, pattern) {
  const isSkipped = !task.tasks && [task.mode, task.result?.state].includes("skip") && task.mode !== "todo";
  return isSkipped && (!pattern || [" ", " > "].some((joint) => names.join(joint).match(pattern)));
}

// Up to version 4, a task is a benchmark. From version 5, it is a test that runs any number of them.
function resultsOf(task) {
  if (task.meta?.benchmark && task.result?.benchmark) {
    return [{ names: [], milliseconds: task.result.benchmark.mean }];
  }
  const results = (task.benchmarks ?? []).flatMap((group) => group.tasks).filter((result) => !result.fromStore);
  results.sort((a, b) => a.name.localeCompare(b.name));
  return results.map((result) => ({ names: [result.name], milliseconds: result.latency.mean }));
}

export default class Reporter {
  onInit(vitest) {
    this.vitest = vitest;
    const tinybench = createRequire(realpathSync(process.argv[1])).resolve("tinybench").replace(/\.cjs$/, ".js");
    const env = { WORDSTORM_TINYBENCH: tinybench, WORDSTORM_IS_LISTING: request.chosen.length > 0 ? "" : "yes" };
    const pattern = namePattern();
    for (const config of new Set([vitest.config, ...vitest.projects.map((project) => project.config)])) {
      config.testNamePattern = pattern ?? config.testNamePattern;
      config.setupFiles = [...config.setupFiles, join(dirname(request.report), "vitest_setup.mjs")];
      config.env = { ...config.env, ...env };
    }
  }

  // Versions before 3 call only this.
  onFinished() {
    this.onTestRunEnd();
  }

  onTestRunEnd() {
    if (this.hasReported) return;
    this.hasReported = true;
    for (const error of this.vitest.state.getUnhandledErrors()) {
      console.error(`error: ${error.message}`);
    }
    const benchmarks = new Map();
    const skipped = [];
    const key = (file) => `${file.filepath} ${file.projectName}`;
    for (const file of this.vitest.state.getFiles().sort((a, b) => key(a).localeCompare(key(b)))) {
      for (const [task, names] of walk(file, [])) {
        for (const error of task.result?.errors ?? []) {
          console.error(`${[file.name, ...names].join(" > ")} failed: ${error.message}`);
        }
        if (hasSkippedItself(task, names, this.vitest.config.testNamePattern)) {
          skipped.push([file.name, ...names].join(" > "));
        }
        for (const result of resultsOf(task)) {
          const title = [file.name, ...names, ...result.names].join(" > ");
          let name = title;
          for (let number = 2; benchmarks.has(name); number++) name = `${title} #${number}`;
          // A benchmark that has started and has no time must not look skipped.
          const seconds = result.milliseconds / 1000 || 0;
          benchmarks.set(name, { name, file: file.filepath, selector: selectorOf(names), seconds });
        }
      }
    }
    writeFileSync(request.report, JSON.stringify({ benchmarks: [...benchmarks.values()], skipped }));
  }
}
