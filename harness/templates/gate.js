// A log's error is at its end, so that is where it opens.
for (const details of document.querySelectorAll("details.log")) {
  const log = details.querySelector("pre.end");
  details.addEventListener("toggle", () => (log.scrollTop = log.scrollHeight));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  const section = link && document.getElementById(decodeURIComponent(link.hash.slice(1)));
  if (!section) return;
  // The browser moves the focus itself as it follows the link, so this has to come after that.
  setTimeout(() => focusOn(section));
});
