const show = input => input.parentNode.style.setProperty("--at", input.value + "%");

// The whole picture is the handle. A range alone would not do: on an iPhone only its thumb can be dragged.
function follow(event) {
  const pair = event.target.closest(".pair");
  if (!pair) return;
  const input = pair.querySelector("input"), box = pair.getBoundingClientRect();
  input.value = 100 * (event.clientX - box.left) / box.width;
  input.focus({ preventScroll: true });
  show(input);
}

addEventListener("input", event => show(event.target));
addEventListener("click", follow);
addEventListener("pointerdown", event => event.target.closest(".pair")?.setPointerCapture(event.pointerId));
addEventListener("pointermove", event => {
  const isSideways = Math.abs(event.movementX) >= Math.abs(event.movementY);  // or a finger is scrolling the page
  if (event.buttons === 1 && isSideways) follow(event);
});
