"use strict";

for (const button of document.querySelectorAll("button.copy")) {
  const command = button.previousElementSibling;
  button.hidden = false;
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(command);
    navigator.clipboard?.writeText(command.textContent).then(() => (button.textContent = "Copied"), () => {});
  });
}
for (const details of document.querySelectorAll("details.log")) {
  const log = details.querySelector("pre");
  details.addEventListener("toggle", () => (log.scrollTop = log.scrollHeight));
}
