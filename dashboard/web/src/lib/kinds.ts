const sections = {
  applications: ["Kustomization", "HelmRelease", "Application"],
  sources: [
    "GitRepository",
    "OCIRepository",
    "Bucket",
    "HelmRepository",
    "HelmChart",
    "ExternalArtifact",
    "ArtifactGenerator",
    "ApplicationSet",
  ],
  images: ["ImageRepository", "ImagePolicy", "ImageUpdateAutomation"],
  alerts: ["Alert", "Provider", "Receiver"],
};

export type Section = keyof typeof sections;

const sectionByKind = new Map(
  Object.entries(sections).flatMap(([section, kinds]) => kinds.map((kind) => [kind, section as Section])),
);

/** Takes one of Winch's kinds in any case. */
export function kindNamed(name: string): string | undefined {
  return [...sectionByKind.keys()].find((kind) => kind.toLowerCase() === name.toLowerCase());
}

export function sectionOf(kind: string): Section | undefined {
  return sectionByKind.get(kind);
}
