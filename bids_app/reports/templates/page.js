"use strict";
const texts = (row) => Array.from(row.cells, (cell) => cell.textContent);
const number = (text) => (text.trim() ? Number(text.replace(/^<|%$/g, "")) : NaN);
const collator = new Intl.Collator("en", { numeric: true });

// Gaps go last in either direction.
function compare(first, second, direction) {
  const gaps = (first === "n/a" || first === "") - (second === "n/a" || second === "");
  const difference = number(first) - number(second);
  return gaps || direction * (isNaN(difference) ? collator.compare(first, second) : difference);
}

function sortBy(table, heading) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const rows = Array.from(table.tBodies[0].rows, (row) => [row, row.cells[heading.cellIndex].textContent]);
  rows.sort((first, second) => compare(first[1], second[1], direction));
  const body = document.createElement("tbody");
  table.tBodies[0].replaceChildren();
  for (const [row] of rows) body.append(row);
  table.tBodies[0].replaceWith(body);
}

// A word must be in the row, -word must not, and column<number compares.
function testOf(word, headings) {
  if (word.length > 1 && word.startsWith("-")) {
    const test = testOf(word.slice(1), headings);
    return (cells) => !test(cells);
  }
  const [, name, sign, value] = word.match(/^(.+?)([<>!]=|[<>=])(.*)$/) ?? [];
  if (!name) return (cells) => cells.some((cell) => cell.includes(word));
  const column = headings.findIndex((heading) => heading.includes(name.replaceAll("_", " ")));
  if (column < 0) throw new RangeError(`The table has no column "${name}".`);
  return (cells) => {
    const gap = number(cells[column]) - number(value);
    const equal = gap === 0 || cells[column] === value;
    if (sign === "!=") return !equal;
    return (sign.includes("=") && equal) || (sign[0] === "<" && gap < 0) || (sign[0] === ">" && gap > 0);
  };
}

// Returns what to tell the user. A filter that is not understood shows nobody.
function filter(table, words) {
  const lower = (row) => texts(row).map((text) => text.toLowerCase());
  const terms = words.toLowerCase().replace(/\s*([<>!]=|[<>=])\s*/g, "$1").split(/\s+/);
  const rows = Array.from(table.tBodies[0].rows);
  let tests = [() => false];
  let problem = "";
  try {
    tests = terms.filter(Boolean).map((word) => testOf(word, lower(table.tHead.rows[0])));
  } catch (error) {
    problem = error.message;
  }
  for (const row of rows) {
    const cells = lower(row);
    row.hidden = !tests.every((test) => test(cells));
  }
  return problem || `${rows.filter((row) => !row.hidden).length} of ${rows.length} people`;
}

function save(lines) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines.map((line) => `${line}\n`), { type: "text/plain" }));
  link.download = "participants.txt";
  link.click();
}

// An apostrophe keeps a spreadsheet from running text as a formula.
function asText(cell) {
  return (/^[=+@-]/.test(cell) && isNaN(number(cell)) ? `'${cell}` : cell).replace(/\s+/g, " ");
}

for (const holder of document.querySelectorAll(".table")) {
  const table = holder.querySelector("table");
  const shown = () => Array.from(table.rows).filter((row) => !row.hidden).map(texts);
  for (const heading of table.tHead.rows[0].cells) {
    heading.onclick = () => sortBy(table, heading);
    heading.onkeydown = (event) => void (event.key === "Enter" && sortBy(table, heading));
  }
  holder.querySelector(".copy").onclick = async (event) => {
    await navigator.clipboard.writeText(shown().map((row) => row.map(asText).join("\t")).join("\n"));
    event.target.textContent = "Copied";
  };
  const search = holder.querySelector("input");
  if (search) {
    search.oninput = () => {
      holder.querySelector("output").value = filter(table, search.value);
      holder.querySelector(".save").disabled = !table.querySelector("tbody tr:not([hidden])");
    };
    search.oninput();
    holder.querySelector(".save").onclick = () => save(shown().slice(1).map((row) => row[0]));
  }
}
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
