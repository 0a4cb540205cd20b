// Shared by the practice sites. Typed text only ever goes into textContent, so it stays text.
const $ = (selector) => document.querySelector(selector);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function add(parent, tag, className = "", textContent = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
}

// Like many real sites, these are empty until a script has run: fetching the HTML is not enough.
async function draw(html) {
  add(document.body, "header", "", "Practice site · 练习网站 · Everything here is scripted and stays on this computer");
  await pause(100);
  add(document.body, "main").innerHTML = html;
}

// Write a scripted answer piece by piece, in under half a second. `script` has [English, Chinese] for each topic.
async function stream(element, site, question, script) {
  const topic = /mcp/i.test(question) ? "mcp" : /hotel|酒店/i.test(question) ? "hotel" : "other";
  const language = /\p{Script=Han}/u.test(question) ? 1 : 0;
  const other = ["My script covers only MCP and hotels.", "我的脚本里只有 MCP 和酒店两个话题。"];
  const answer = { other, ...script }[topic][language];
  const letters = [...`[${site}: scripted practice answer]\nQ: ${question}\nA: ${answer}`];
  for (let step = 1; step <= 8; step++) {
    await pause(50);
    element.textContent = letters.slice(0, Math.ceil((letters.length * step) / 8)).join("");
  }
}
