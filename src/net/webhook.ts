import { EnvHttpProxyAgent, request } from "undici";

/** Posts JSON to a webhook that the operator configured, through the proxy from the environment. */
export class WebhookClient {
  readonly #dispatcher = new EnvHttpProxyAgent();

  /** Throws unless the webhook responds with a 2xx status. */
  async post(url: string, body: string, signal: AbortSignal): Promise<void> {
    const response = await request(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
      dispatcher: this.#dispatcher,
      signal,
    });
    await response.body.dump();
    if (response.statusCode >= 300) throw new Error(`the webhook answered ${response.statusCode}`);
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
