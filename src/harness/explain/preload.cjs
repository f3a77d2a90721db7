// Profiles each Node process and worker of a run, for `wordstorm gate --explain`. Node's own --cpu-prof is not allowed
// in NODE_OPTIONS before version 22, and writes nothing for a worker that is terminated.
'use strict';

const { renameSync, writeFileSync } = require('node:fs');
const { Session } = require('node:inspector');
const { join } = require('node:path');
const { fileURLToPath } = require('node:url');
const { isMainThread, threadId } = require('node:worker_threads');

const SAVE_EVERY_MILLISECONDS = 100;
const NOT_WORK = ['(root)', '(idle)'];

const session = new Session();
let saves = 0;

function functionOf({ callFrame: { functionName, url } }) {
  return { name: functionName || '(anonymous)', file: url.startsWith('file:///') ? fileURLToPath(url) : url };
}

function entriesOf({ nodes, samples, timeDeltas }) {
  const byId = new Map(nodes.map((node) => [node.id, { ...node, seconds: 0, whole: 0 }]));
  samples.forEach((id, place) => (byId.get(id).seconds += timeDeltas[place] / 1e6));
  const entries = [];
  // A node comes before its children.
  for (const node of [...byId.values()].reverse()) {
    const children = (node.children ?? []).map((id) => byId.get(id));
    node.whole = children.reduce((sum, child) => sum + child.whole, node.seconds);
    if (!NOT_WORK.includes(node.callFrame.functionName)) {
      const callees = children.map((child) => [functionOf(child), child.whole]);
      entries.push({ function: functionOf(node), seconds: node.seconds, callees });
    }
  }
  return entries;
}

// A session in the same thread answers at once.
function save() {
  session.post('Profiler.stop', (error, result) => {
    if (error) return;
    const path = join(__dirname, `${process.pid}-${threadId}-${saves++}`);
    writeFileSync(path, JSON.stringify({ profiler: 'V8', entries: entriesOf(result.profile) }));
    renameSync(path, `${path}.json`);
  });
}

function saveAndGoOn() {
  save();
  session.post('Profiler.start');
}

session.connect();
session.post('Profiler.enable');
session.post('Profiler.start');
process.on('exit', save);

// A pool ends its threads with no warning, and its processes with SIGTERM.
if (!isMainThread) {
  setInterval(saveAndGoOn, SAVE_EVERY_MILLISECONDS).unref();
} else if (process.send) {
  process.once('SIGTERM', () => {
    if (process.listenerCount('SIGTERM') > 0) return;
    save();
    process.kill(process.pid, 'SIGTERM');
  });
}
