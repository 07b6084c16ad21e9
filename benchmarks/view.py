"""Times the inspector on a report of 500 functions, with 50,000 lines of IR in each of four stages."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.chromium import launched
from support.reports import wide_program

RUNS = 5

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
CLICK = f"""async label => {{
    const start = performance.now();
    [...document.querySelectorAll("button")].find(each => each.textContent === label).click();
    return await {PAINTED} - start;
}}"""
# Ten lines a frame is a fast flick of the wheel.
SCROLL = """async () => {
    const list = document.querySelector('[data-section="ir"] .ad-code');
    const frames = [];
    for (let last = await new Promise(requestAnimationFrame); frames.length < 180; ) {
        list.scrollTop -= 180;
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    return frames;
}"""


def measure(browser, path: Path) -> dict[str, float]:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(path.as_uri())
    opened = page.evaluate(PAINTED)
    page.locator('[data-section="ir"] .ad-selected').wait_for()
    times = {"open the file, to the first paint": opened, "show the whole module": page.evaluate(CLICK, "Module")}
    frames = page.evaluate(SCROLL)
    times["scrolling: median frame"] = statistics.median(frames)
    times["scrolling: 95th percentile"] = statistics.quantiles(frames, n=20)[-1]
    times["open another stage"] = page.evaluate(CLICK, "Derivative")
    page.close()
    return times


def main() -> None:
    report = wide_program(functions=500, lines_each=100)
    start = time.perf_counter()
    stored = report.to_dict()
    print(f"to_dict: {time.perf_counter() - start:.2f} s, {len(json.dumps(stored)) / 1000:,.0f} kB")
    with tempfile.TemporaryDirectory() as folder, launched() as browser:
        path = Path(folder, "report.html")
        report.save_html(path)
        runs = [measure(browser, path) for _ in range(RUNS)]
    for name in runs[0]:
        print(f"{name}: {statistics.median(run[name] for run in runs):.0f} ms")


if __name__ == "__main__":
    main()
