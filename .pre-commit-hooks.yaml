# Each looks at the YAML files under a folder named `specs`. Set `files` if yours are elsewhere.
- id: streamproof-check
  name: streamproof check
  description: Prove each changed spec safe
  entry: streamproof check
  language: python
  files: (^|/)specs/.*\.ya?ml$
  require_serial: true

- id: streamproof-test
  name: streamproof test
  description: Hold each changed spec to its `expect` and its `cases`
  entry: streamproof test
  language: python
  files: (^|/)specs/.*\.ya?ml$
  require_serial: true
