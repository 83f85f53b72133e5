import type { KubeObject } from "../../schemas/external/object.ts";
import { VERSION } from "../base/version.ts";
import { writeYaml } from "../manifest/yaml/write.ts";
import { INSTALLED_NAME } from "./settings.ts";

export const PROVIDER_FOLDER = `addon-${INSTALLED_NAME}/v${VERSION}`;
export const COMPONENTS_FILE = "addon-components.yaml";

/** Returns the files of a clusterctl add-on provider for this kubebundle version, by file name. */
export function providerFiles(objects: KubeObject[]): Record<string, string> {
  const [major = 0, minor = 0] = VERSION.split(".").map(Number);
  const metadata = {
    apiVersion: "clusterctl.cluster.x-k8s.io/v1alpha3",
    kind: "Metadata",
    releaseSeries: Array.from({ length: minor + 1 }, (_, series) => ({
      major,
      minor: series,
      contract: "v1beta2",
    })),
  };
  return {
    // The CRDs' descriptions contain placeholders. Escape them, or clusterctl would ask for their values.
    [COMPONENTS_FILE]: writeYaml(objects).replaceAll(/\$(?=[{$])/g, "$$$$"),
    "metadata.yaml": writeYaml([metadata]),
  };
}
