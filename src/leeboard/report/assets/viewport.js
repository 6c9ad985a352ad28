// Pan and zoom for an SVG element: drag or scroll to pan, Ctrl and scroll (or pinch) to zoom.

class Viewport {
  constructor(frame, scene) {
    Object.assign(this, { frame, scene, x: 0, y: 0, scale: 1, dragged: false });
    frame.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.onPress(event));
    // The click that ends a drag selects nothing.
    frame.addEventListener("click", (event) => this.dragged && event.stopPropagation(), true);
  }

  get size() {
    return this.frame.getBoundingClientRect();
  }

  panBy(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.scene.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  zoomBy(factor, x = this.size.width / 2, y = this.size.height / 2) {
    const applied = Math.min(3, Math.max(0.005, this.scale * factor)) / this.scale;
    this.scale *= applied;
    this.panBy((x - this.x) * (1 - applied), (y - this.y) * (1 - applied));
  }

  // Puts a point of the scene in the middle, `height` of the way down the frame.
  centreOn(x, y, scale = Math.max(this.scale, 0.7), height = 0.5) {
    this.scale = scale;
    this.panBy(this.size.width / 2 - x * scale - this.x, this.size.height * height - y * scale - this.y);
  }

  fit({ left, right, bottom }) {
    const scale = Math.min(1, (this.size.width - 40) / (right - left), (this.size.height - 40) / bottom);
    this.centreOn((left + right) / 2, bottom / 2, Math.max(scale, 0.005));
  }

  onWheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (!event.ctrlKey && !event.metaKey) return this.panBy(-event.deltaX * unit, -event.deltaY * unit);
    const turn = Math.max(-40, Math.min(40, event.deltaY * unit));
    this.zoomBy(Math.exp(-turn / 150), event.clientX - this.size.left, event.clientY - this.size.top);
  }

  onPress(press) {
    if (press.button !== 0) return;
    const drag = new AbortController();
    let last = press;
    this.dragged = false;
    addEventListener("pointermove", (move) => {
      this.dragged ||= Math.hypot(move.clientX - press.clientX, move.clientY - press.clientY) > 4;
      if (!this.dragged) return;
      this.panBy(move.clientX - last.clientX, move.clientY - last.clientY);
      last = move;
    }, { signal: drag.signal });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => drag.abort(), { signal: drag.signal });
  }
}
