import { lookup, type LookupAddress } from "node:dns";
import { BlockList, isIP, type LookupFunction } from "node:net";
import { Failure } from "../base/failure.ts";

/** The addresses of cloud metadata services, which return the node's credentials to any caller. */
const LINK_LOCAL = new BlockList();
LINK_LOCAL.addSubnet("169.254.0.0", 16, "ipv4");
LINK_LOCAL.addSubnet("fe80::", 10, "ipv6");
// The same IPv4 range through NAT64, and the metadata services that are not at link-local addresses.
LINK_LOCAL.addSubnet("64:ff9b::a9fe:0", 112, "ipv6");
LINK_LOCAL.addSubnet("fd00:ec2::", 32, "ipv6");
LINK_LOCAL.addAddress("fd20:ce::254", "ipv6");
LINK_LOCAL.addAddress("100.100.100.200", "ipv4");

/** Throws if any of a host's addresses is link-local. DNS names are not resolved here: use `guardedLookup` for them. */
export function assertNotLinkLocal(host: string, addresses: string[] = [host]): void {
  for (const address of addresses.map((text) => text.replace(/^\[(.*)\]$/, "$1").replace(/%.*/, ""))) {
    const family = isIP(address);
    if (family === 0 || !LINK_LOCAL.check(address, family === 4 ? "ipv4" : "ipv6")) continue;
    throw new Failure(
      "AccessDenied",
      `${host} is at the link-local address ${address}, which is refused; pass --allow-link-local to permit it`,
    );
  }
}

/**
 * A DNS lookup that rejects link-local results. It checks the same addresses that the socket then connects to, which
 * prevents DNS rebinding.
 */
export const guardedLookup: LookupFunction = (host, options, done) => {
  lookup(host, options, (error, found: string | LookupAddress[], family) => {
    try {
      if (!error)
        assertNotLinkLocal(host, typeof found === "string" ? [found] : found.map(({ address }) => address));
    } catch (rejection) {
      done(rejection as Failure, "");
      return;
    }
    done(error, found, family);
  });
};
