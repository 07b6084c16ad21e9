import { h } from "./dom";
import { icon, iconButton, type IconName } from "./icons";

export function download(name: string, text: string, type: string): void {
  const address = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

export async function copy(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A server reached over plain HTTP has no clipboard API.
    const supply = (event: ClipboardEvent) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return isCopied;
  }
}

export function copyButton(name: IconName, label: string, text: () => string): HTMLElement {
  const element = iconButton(name, label, async () => {
    element.replaceChildren(icon((await copy(text())) ? "ok" : "error"));
    setTimeout(() => element.replaceChildren(icon(name)), 1500);
  });
  return element;
}
