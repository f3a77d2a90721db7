// Runs in a report's page, and gives what a reader would find wrong with it.
const [width, paper] = arguments;
const all = (selector, within = document) => [...within.querySelectorAll(selector)].filter(each => each.checkVisibility());
const box = element => element.getBoundingClientRect();
const faults = [];

const luminance = colour => colour.match(/[\d.]+/g).slice(0, 3).map(part => part / 255)
  .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
  .reduce((sum, part, place) => sum + part * [0.2126, 0.7152, 0.0722][place], 0);
const ground = luminance(getComputedStyle(document.body).backgroundColor);
const contrast = colour => colour === "none" ? 1 : (Math.max(luminance(colour), ground) + 0.05) / (Math.min(luminance(colour), ground) + 0.05);
if ((ground < 0.5) !== (paper === "dark")) faults.push(`the page is not ${paper}`);

if (document.documentElement.scrollWidth > width) faults.push("the page is wider than the screen");
for (const table of all("table")) {
  if (all("td", table).some(cell => box(cell).right > width + 1)) faults.push(`a table is cut: ${table.rows[0].innerText}`);
}
for (const text of all("h1, h2, p, td, li")) {
  if (contrast(getComputedStyle(text).color) < 4.5) faults.push(`faint text: ${text.textContent}`);
  if (text.scrollWidth > text.clientWidth + 1) faults.push(`cut text: ${text.textContent}`);
}

for (const picture of all("svg")) {
  const [frame, name, labels] = [box(picture), picture.ariaLabel, all("text", picture)];
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
  labels.forEach((label, place) => {
    const { left, right, top, bottom, height } = box(label);
    const fault = what => faults.push(`${name}: "${label.textContent}" ${what}`);
    if (left < frame.left - 1 || right > frame.right + 1 || top < frame.top - 1 || bottom > frame.bottom + 1) fault("is cut");
    if (height < 9 || contrast(getComputedStyle(label).fill) < 4.5) fault("cannot be read");
    if (labels.slice(place + 1).some(other => meet(box(label), box(other)))) fault("runs into another label");
  });
  // A printer leaves out backgrounds, so only a stroke counts.
  const marks = all("path[transform]", picture);
  const shows = mark => box(mark).width >= 4 && meet(box(mark), frame) && contrast(getComputedStyle(mark).stroke) >= 3;
  if (marks.length === 0 || !marks.every(shows)) faults.push(`${name}: a mark has vanished`);
}

if (document.querySelector("script, img, link, a, iframe") || performance.getEntriesByType("resource").length > 0) {
  faults.push("the page holds more than itself");
}
return { faults, charts: all("svg").length, text: document.body.textContent };
