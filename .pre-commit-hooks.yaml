# Passes import their project's own dependencies, so the hook runs in that project's environment.
- id: leeboard-lint
  name: leeboard lint
  description: Property-test the passes that this commit touches, against those of HEAD; on a first commit, all of them.
  entry: leeboard lint --base HEAD
  args: [--budget, "30"]
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
