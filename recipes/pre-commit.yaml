# Add to .pre-commit-config.yaml. Put in the repository that holds streamproof, and a commit of it.
repos:
  - repo: https://github.com/OWNER/streamproof
    rev: COMMIT
    hooks:
      - id: streamproof-check
