# Save as .github/workflows/streamproof.yml. Put in the repository that holds streamproof, and a
# commit of it.
name: streamproof
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  # Fails a pull request that adds a fault, loses overlap or slows the step.
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/streamproof@COMMIT
        with:
          command: gate
          paths: specs

  # Keeps the repository's code-scanning alerts up to date.
  scan:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v5
      - id: check
        uses: OWNER/streamproof@COMMIT
        with:
          paths: specs
      - if: ${{ !cancelled() && steps.check.outputs.sarif != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.check.outputs.sarif }}
          category: streamproof
