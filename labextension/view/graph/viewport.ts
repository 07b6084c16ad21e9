import { onResize } from "../parts/dom";
import type { Box } from "./layout";

const MARGIN = 14;
/** Labels cannot be read below this, so a large graph starts on its selection and not fitted. */
const READABLE_SCALE = 0.72;

/** Pans and zooms a group within its SVG element. */
export class Viewport {
  private x = 0;
  private y = 0;
  private scale = 1;
  private content = { width: 1, height: 1 };
  private focus?: Box;
  private wasMoved = false;

  constructor(
    private readonly frame: SVGSVGElement,
    private readonly group: SVGGElement,
    until: AbortSignal,
  ) {
    frame.addEventListener("pointerdown", (event) => this.drag(event));
    frame.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    onResize(frame, () => (this.wasMoved ? this.reveal(this.focus) : this.settle()), until);
  }

  scaleToFit({ width, height }: { width: number; height: number }, room = this.room): number {
    return Math.max(Math.min((room.width - 2 * MARGIN) / width, (room.height - 2 * MARGIN) / height, 1), 0.02);
  }

  show(content: { width: number; height: number }, focus: Box | undefined): void {
    this.content = content;
    this.focus = focus;
    this.wasMoved = false;
    this.settle();
  }

  fit(least = 0): void {
    const { width, height } = this.room;
    this.scale = Math.max(this.scaleToFit(this.content), least);
    this.x = (width - this.content.width * this.scale) / 2;
    this.y = Math.max((height - this.content.height * this.scale) / 2, MARGIN);
    this.apply();
  }

  zoom(factor: number, x = this.room.width / 2, y = this.room.height / 2): void {
    const change = Math.min(Math.max(this.scale * factor, 0.02), 3) / this.scale;
    this.scale *= change;
    this.pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  reveal(box: Box | undefined): void {
    this.focus = box;
    const { width, height } = this.room;
    if (!box || !width) return;
    const shift = (offset: number, start: number, size: number, whole: number, room: number) => {
      const from = offset + start * this.scale;
      if (from >= 0 && from + size * this.scale <= room) return offset;
      const centred = room / 2 - (start + size / 2) * this.scale;
      return Math.min(Math.max(centred, room - MARGIN - whole * this.scale), MARGIN);
    };
    this.x = shift(this.x, box.x, box.width, this.content.width, width);
    this.y = shift(this.y, box.y, box.height, this.content.height, height);
    this.apply();
  }

  private get room(): { width: number; height: number } {
    return { width: this.frame.clientWidth, height: this.frame.clientHeight };
  }

  private settle(): void {
    this.fit(READABLE_SCALE);
    this.reveal(this.focus);
  }

  private pan(right: number, down: number): void {
    this.x += right;
    this.y += down;
    this.wasMoved = true;
    this.apply();
  }

  private apply(): void {
    this.group.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  /** The plain wheel is left to scroll the panel. A pinch arrives as the wheel with Ctrl. */
  private wheel(event: WheelEvent): void {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = this.frame.getBoundingClientRect();
    this.zoom(Math.exp(-Math.max(Math.min(event.deltaY, 40), -40) / 150), event.clientX - left, event.clientY - top);
  }

  private drag(start: PointerEvent): void {
    if (start.button !== 0) return;
    const dragging = new AbortController();
    const options = { signal: dragging.signal };
    let last = start;
    const move = (event: PointerEvent) => {
      const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (last === start && Math.hypot(right, down) < 4) return;
      // Once captured, the release is no longer a click on the node under the pointer.
      this.frame.setPointerCapture(event.pointerId);
      this.pan(right, down);
      last = event;
    };
    window.addEventListener("pointermove", move, options);
    for (const type of ["pointerup", "pointercancel"]) window.addEventListener(type, () => dragging.abort(), options);
  }
}
