# Add to .gitlab-ci.yml. Put in the repository that holds streamproof, and the full hash of a
# commit: pip then keeps the wheel that it built.
.streamproof:
  image: python:3.12-bookworm
  variables:
    STREAMPROOF_SOURCE: git+https://github.com/OWNER/streamproof@COMMIT
    PIP_CACHE_DIR: $CI_PROJECT_DIR/.cache/pip
    GIT_DEPTH: "0"
  cache:
    key: streamproof
    paths: [.cache/pip]
    when: always
  before_script:
    - pip install --quiet "$STREAMPROOF_SOURCE"
  artifacts:
    when: always
    reports:
      junit: streamproof.xml

streamproof-gate:
  extends: .streamproof
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - streamproof gate --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" specs --report junit=streamproof.xml

# The same for real code, which is recorded at both revisions with no GPU. Keep the job that fits.
streamproof-gate-code:
  extends: streamproof-gate
  script:
    # The CUDA wheel without NVIDIA's libraries. Add what the script needs.
    - pip install --no-deps torch && pip install numpy sympy typing_extensions jinja2 networkx fsspec filelock
    - streamproof gate --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --ranks 2 --report junit=streamproof.xml -- python train.py

streamproof-check:
  extends: .streamproof
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - streamproof check specs --report junit=streamproof.xml
