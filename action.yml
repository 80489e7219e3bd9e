name: streamproof
description: Proves CUDA stream and NCCL schedules safe, and annotates what is not
branding:
  icon: git-merge
  color: green

inputs:
  paths:
    description: Specs, folders of specs, recordings or profiler traces, one to a line
    default: ""
  record:
    description: For `gate`, in place of paths, a shell command that is recorded here and at the base
    default: ""
  command:
    description: "`check`, `test` or `gate`"
    default: check
  base:
    description: For `gate`, the commit to compare with. By default, the base of the pull request
    default: ""
  arguments:
    description: More arguments, one to a line, such as `--baseline=known.json`
    default: ""

outputs:
  exit-code:
    description: 0 fine, 1 a fault was found, 2 bad input, 3 no answer. All but 0 fail the step
    value: ${{ steps.run.outputs.exit-code }}
  sarif:
    description: The path of the SARIF report
    value: ${{ steps.run.outputs.sarif }}
  junit:
    description: The path of the JUnit report
    value: ${{ steps.run.outputs.junit }}

runs:
  using: composite
  steps:
    - id: find
      name: Look for streamproof on PATH
      shell: bash
      run: |
        if command -v streamproof >/dev/null; then exit 0; fi
        # A branch moves, so a wheel is kept under a digest of its sources and of the system.
        cd "$GITHUB_ACTION_PATH" || exit
        key=$({
          uname -m
          cat /etc/os-release
          find . -name .git -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
        } | sha256sum | cut -c1-32)
        echo "key=streamproof-$key" >>"$GITHUB_OUTPUT"

    - id: restore
      if: steps.find.outputs.key != ''
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.find.outputs.key }}
        path: ${{ runner.temp }}/streamproof/wheel

    - name: Install streamproof
      if: steps.find.outputs.key != ''
      shell: bash
      run: |
        home=$RUNNER_TEMP/streamproof
        python3 -m venv "$home/venv"
        if ! compgen -G "$home/wheel/*.whl" >/dev/null; then
          "$home/venv/bin/pip" wheel --quiet --no-deps --wheel-dir "$home/wheel" "$GITHUB_ACTION_PATH"
        fi
        "$home/venv/bin/pip" install --quiet "$home"/wheel/*.whl
        # The program alone goes on PATH, so that later steps keep their own Python.
        mkdir -p "$home/bin"
        ln -sf "$home/venv/bin/streamproof" "$home/bin/"
        echo "$home/bin" >>"$GITHUB_PATH"

    - if: steps.find.outputs.key != '' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.find.outputs.key }}
        path: ${{ runner.temp }}/streamproof/wheel

    - id: run
      name: Run streamproof
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        PATH_LINES: ${{ inputs.paths }}
        RECORD: ${{ inputs.record }}
        ARGUMENT_LINES: ${{ inputs.arguments }}
        BASE: ${{ inputs.base || github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
      run: |
        refuse() {
          echo "::error title=streamproof::$1"
          echo "exit-code=2" >>"$GITHUB_OUTPUT"
          exit 2
        }
        lines() { sed -E 's/^\s+|\s+$//g; /^$/d' <<<"$1"; }
        mapfile -t paths < <(lines "$PATH_LINES")
        mapfile -t arguments < <(lines "$ARGUMENT_LINES")
        [[ $COMMAND =~ ^(check|test|gate)$ ]] || refuse "command must be check, test or gate"
        if [[ $RECORD =~ [^[:space:]] ]]; then
          [ "$COMMAND" = gate ] || refuse "record needs the command gate"
          [ ${#paths[@]} -eq 0 ] || refuse "give paths or record, and not both"
          last=(-- bash -eo pipefail -c "$RECORD")
        else
          [ ${#paths[@]} -gt 0 ] || refuse "paths is empty"
          # Not after `--`, where gate would run a path that names a program.
          last=("${paths[@]/#-/./-}")
        fi

        reports=$(mktemp -d "$RUNNER_TEMP/streamproof-reports.XXXXXX")
        if [ "$COMMAND" = gate ]; then
          [ -n "$BASE" ] || refuse "outside a pull request, gate needs the input base"
          if ! commit=$(git rev-parse --quiet --verify --end-of-options "$BASE^{commit}" 2>/dev/null); then
            depth=()
            [ "$(git rev-parse --is-shallow-repository)" = false ] || depth=(--depth=1)
            git fetch --quiet --no-tags "${depth[@]}" --end-of-options origin "${BASE#origin/}" 2>/dev/null ||
              refuse "cannot fetch base from origin; fetch-depth 0 in the checkout brings every commit"
            commit=$(git rev-parse FETCH_HEAD)
          fi
          arguments+=(--base "$commit" --report "markdown=$reports/summary.md")
        fi

        status=0
        streamproof "$COMMAND" --format github "${arguments[@]}" \
          --report "sarif=$reports/streamproof.sarif" --report "junit=$reports/streamproof.xml" \
          "${last[@]}" || status=$?

        [ ! -f "$reports/summary.md" ] || cat "$reports/summary.md" >>"$GITHUB_STEP_SUMMARY"
        {
          echo "exit-code=$status"
          [ ! -f "$reports/streamproof.sarif" ] || echo "sarif=$reports/streamproof.sarif"
          [ ! -f "$reports/streamproof.xml" ] || echo "junit=$reports/streamproof.xml"
        } >>"$GITHUB_OUTPUT"
        exit "$status"
