const show = input => input.parentNode.style.setProperty("--at", input.value + "%");

// The whole picture is the handle. A range alone would not do: on an iPhone only its thumb can be dragged.
function drag(event) {
  const pair = event.target.closest(".pair");
  if (!pair || event.buttons !== 1) return;
  const input = pair.querySelector("input"), box = pair.getBoundingClientRect();
  pair.setPointerCapture(event.pointerId);
  input.value = 100 * (event.clientX - box.left) / box.width;
  show(input);
}

addEventListener("input", event => show(event.target));
addEventListener("pointerdown", drag);
addEventListener("pointermove", drag);
addEventListener("click", event => event.target.closest(".pair")?.querySelector("input").focus({ preventScroll: true }));
