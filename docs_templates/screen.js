"use strict";
const [search, results, outline, theme] = ["search", "results", "outline", "theme"].map(id => document.getElementById(id));
const SHOWN = 100;
let entries;

// The page itself is the search index, so the file holds its text only once.
function readEntries() {
  return [...document.querySelectorAll(".word, .fresh > .prose")].map(part => {
    const name = part.querySelector("h3 > code[id]") ?? document.getElementById("overview");
    const copy = part.cloneNode(true);
    if (part.previousElementSibling?.matches(".story")) copy.append(part.previousElementSibling.textContent);
    copy.querySelectorAll(".number, .sign, .relations").forEach(node => node.remove());
    return {
      anchor: name.id,
      label: name.parentElement.dataset.head ?? name.textContent,
      name: name.textContent.toLowerCase(),
      summary: part.querySelector(".summary")?.textContent ?? "",
      text: `${name.id} ${copy.textContent}`.toLowerCase(),
    };
  });
}

function score(entry, term) {
  if (entry.name.includes(term)) return entry.name === term ? 100 : entry.name.startsWith(term) ? 30 : 10;
  return entry.summary.toLowerCase().includes(term) ? 3 : 1;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function show() {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  outline.hidden = terms.length > 0;
  results.hidden = !outline.hidden;
  if (results.hidden) return;
  entries ??= readEntries();
  const found = entries
    .filter(entry => terms.every(term => entry.text.includes(term)))
    .map(entry => [terms.reduce((sum, term) => sum + score(entry, term), 0), entry])
    .sort((one, other) => other[0] - one[0]);
  const links = found.slice(0, SHOWN).map(([, entry]) =>
    element("a", { href: `#${entry.anchor}` }, element("code", {}, entry.label), element("small", {}, entry.summary)));
  const count = found.length > SHOWN ? `The best ${SHOWN} of ${found.length}` : `${found.length || "Nothing"} found`;
  results.replaceChildren(element("p", { className: "quiet" }, count), ...links);
}

search.addEventListener("input", show);
search.addEventListener("keydown", event => {
  if (event.key === "Enter" && !results.hidden) results.querySelector("a")?.click();
  if (event.key === "Escape") {
    search.value = "";
    show();
  }
});
document.addEventListener("keydown", event => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.select();
  }
});

const root = document.documentElement;
theme.addEventListener("click", () => {
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
  try {
    localStorage.setItem("jodpy-theme", root.dataset.theme);
  } catch {
    // Some browsers give a local file no storage. The choice then lasts until it is closed.
  }
});
try {
  root.dataset.theme = localStorage.getItem("jodpy-theme") ?? "";
} catch {
  // As above.
}
