import { join } from "node:path";
import type { TestBed } from "./bed.ts";
import { output } from "./processes.ts";
import { program } from "./programs.ts";

/** A private CA with a certificate for 127.0.0.1 that serves as a server's or a client's. Gives their paths. */
export async function makeCertificates(bed: TestBed): Promise<{ ca: string; cert: string; key: string }> {
  const cwd = bed.folder();
  const openssl = await program("openssl");
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
  await output(openssl, `${request} -subj /CN=authority -keyout ca.key -out ca.crt`.split(" "), { cwd });
  const leaf =
    "-subj /CN=leaf -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
  await output(openssl, `${request} ${leaf}`.split(" "), { cwd });
  return { ca: join(cwd, "ca.crt"), cert: join(cwd, "tls.crt"), key: join(cwd, "tls.key") };
}
