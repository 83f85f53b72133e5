import { chromium } from "playwright-core";
import { program } from "../bed/programs.ts";

/** Chromium, able to reach nothing but loopback. */
export async function startBrowser(bed) {
  const browser = await chromium.launch({
    executablePath: await program("chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
  bed.onStop(() => browser.close());
  return browser;
}
