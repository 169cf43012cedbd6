"""How long the explorer's page takes to answer, in Chromium, with the browser and the server on one machine.

python -m benchmarks.explorer [MODEL]
"""

import resource
import shutil
import sys
import threading
import time

from playwright.sync_api import Page, sync_playwright

import heedful
from heedful.checkpoints.opening import open_checkpoint
from heedful.server.running import Server
from heedful.server.settings import Settings

SENTENCE = "When Mary and John went to the little store on the corner last night, John gave a cold drink to"
SETTLED = "document.querySelector('#view[aria-busy=false]') && !document.querySelector('progress')"


def measure(page: Page, what: str, control: str) -> None:
    """From a click until the result has been painted."""
    start = time.perf_counter()
    page.evaluate(
        f"""async (control) => {{
            document.querySelector(control).click();
            do await new Promise(requestAnimationFrame); while (!({SETTLED}));
            await new Promise(requestAnimationFrame);
        }}""",
        control,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{what:40}{time.perf_counter() - start:6.2f} s   peak {peak:,.0f} MB  {page.text_content('#message')}")


def drive(server: Server, long_text: str) -> None:
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page()
            page.goto(f"{server.url}/explore")
            page.wait_for_selector("#cells")
            for name, text in (("20 words", SENTENCE), ("512 tokens", long_text)):
                page.fill("#text", text)
                measure(page, f"{name}: first view", "#ask button")
                measure(page, f"{name}: another head", "#head-1-1")
                measure(page, f"{name}: a head of the last layer", ".heads button:nth-last-child(2)")
                measure(page, f"{name}: one token's path", "#view-1")
                measure(page, f"{name}: step by step", "#view-2")
                if text is SENTENCE:
                    measure(page, f"{name}: all heads and words ranked", "#view-3")
                    measure(page, f"{name}: back to the patterns", "#view-0")
    finally:
        server.stop()


def main() -> None:
    model = heedful.Model.of(open_checkpoint(sys.argv[1] if sys.argv[1:] else "openai-community/gpt2"), "float32")
    tokenizer, server = model.original().tokenizer, Server({"model": model}, Settings(port=0))
    [long_text] = tokenizer.decode([tokenizer.encode([" her. ".join([SENTENCE] * 30)])[0][:504]])
    threading.Thread(target=drive, args=(server, long_text)).start()
    server.run()


if __name__ == "__main__":
    main()
