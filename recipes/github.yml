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

  # The same for real code, which is recorded at both revisions with no GPU. Keep the job that fits.
  gate-code:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The CUDA wheel without NVIDIA's libraries. Add what the script needs.
      - run: pip install --no-deps torch && pip install numpy sympy typing_extensions jinja2 networkx fsspec filelock
      - uses: OWNER/streamproof@COMMIT
        with:
          command: gate
          record: python train.py
          arguments: --ranks=2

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
