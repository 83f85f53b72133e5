import { expect, it } from "vitest";
import { formatReference, parseReference } from "../../../src/oci/reference.ts";

const digest = `sha256:${"a".repeat(64)}`;

it.each([
  ["registry.example/a/b", "oci://registry.example/a/b"],
  ["oci://Registry.Example:5000/a:V1.0", "oci://registry.example:5000/a:V1.0"],
  [`localhost/a:1@${digest}`, `oci://localhost/a:1@${digest}`],
  ["[::1]:5000/a__b-c.d", "oci://[::1]:5000/a__b-c.d"],
  ["oci://registry/a", "oci://registry/a"],
  ["index.docker.io/nginx:1", "oci://docker.io/library/nginx:1"],
  ["oci-layout:/tmp/a:b/store:v1", "oci-layout:/tmp/a:b/store:v1"],
])("reads %s", (text, normal) => {
  expect(formatReference(parseReference(text))).toBe(normal);
});

it("takes only what follows the last slash of a layout for its tag", () => {
  expect(parseReference(`oci-layout:a:b/c:v1@${digest}`)).toEqual({
    kind: "layout",
    folder: "a:b/c",
    tag: "v1",
    digest,
  });
});

it.each([
  ["calico:1.0", /needs a registry/],
  ["addons/calico", /needs a registry/],
  ["https://registry.example/a", /write oci:/],
  ["registry.example/Upper", /lower-case/],
  ["registry.example/a/../b", /lower-case/],
  ["registry.example/a:1.0.0+b1", /write 1\.0\.0_b1/],
  ["registry.example/a:", /a tag is/],
  ["registry.example/a@sha256:abc", /64 lower-case hex/],
  ["registry.example:99999/a", /needs a registry/],
  ["oci-layout:", /names no folder/],
])("refuses %s", (text, message) => {
  expect(() => parseReference(text)).toThrow(message);
});
