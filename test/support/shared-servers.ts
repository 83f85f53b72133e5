import { TestBed } from "../bed/bed.ts";
import { COMMON_PROGRAMS, program } from "../bed/programs.ts";
import { installClusterApi } from "./fleet.ts";

/**
 * Settings for the Go programs, which the test workers inherit. Many of these programs run at once, so each uses one
 * thread and does not spin on a second core. They also collect garbage less often, and keep the memory that they free.
 */
const GO_SETTINGS = { GOMAXPROCS: "1", GOGC: "400", GODEBUG: "madvdontneed=0" };

// Most end-to-end tests share these servers and keep apart by namespace. One that restarts a server starts its own.
export default async function setup({ provide }) {
  for (const name of COMMON_PROGRAMS) await program(name);
  const bed = new TestBed();
  // Node 22 and later compile the command once with this cache, and not for each of its several hundred starts.
  Object.assign(process.env, GO_SETTINGS, { NODE_COMPILE_CACHE: bed.folder("compile-cache") });
  try {
    const [registry, management, fleetManagement, workload] = await Promise.all([
      bed.startRegistry(),
      bed.startManagement(),
      startFleetManagement(bed),
      bed.startCluster({ nodes: true }),
    ]);

    provide("builders", {
      KUBEBUNDLE_HELM: await program("helm"),
      KUBEBUNDLE_KUSTOMIZE: await program("kustomize"),
    });
    provide("servers", {
      registry: registry.host,
      management: management.kubeconfigPath,
      fleetManagement: fleetManagement.kubeconfigPath,
      workload: workload.kubeconfigPath,
    });
  } catch (error) {
    await bed.stop();
    throw error;
  }
  return () => bed.stop();
}

async function startFleetManagement(bed) {
  const management = await bed.startManagement();
  await installClusterApi(management);
  return management;
}
