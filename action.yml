name: doggedly verify
description: Judge a change by its tests, with no model and no key, and write the receipt to the job summary.

inputs:
  base:
    description: The revision to compare with. The default is the pull request's base, or the commit before a push.
    default: ""
  test:
    description: The test command. The default is to detect it.
    default: ""
  check:
    description: Other commands that must pass, one on each line.
    default: ""
  must-pass:
    description: Tests that must pass, one on each line.
    default: ""
  setup:
    description: A command that runs once before the tests, with the network.
    default: ""
  env:
    description: Variables for the tests, as NAME or NAME=VALUE, one on each line.
    default: ""
  require-proof:
    description: With true, the step fails unless the change is proven.
    default: "false"
  mutants:
    description: How many wrong versions of the change to try.
    default: ""
  sandbox:
    description: bubblewrap, or none.
    default: bubblewrap
  working-directory:
    description: The folder of the checkout.
    default: "."

outputs:
  proof:
    description: proven, checked or none. It is empty if there was no change, or no verdict.
    value: ${{ steps.verify.outputs.proof }}
  receipt:
    description: The path of a file that holds the receipt as Markdown.
    value: ${{ steps.verify.outputs.receipt }}

# No expression may stand in a script: inputs and branch names reach the shell only as variables.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false # The tests keep the Python that the workflow chose.

    - id: install
      name: Install doggedly
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/doggedly"
        "$RUNNER_TEMP/doggedly/bin/pip" install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    - id: sandbox
      name: Prepare the sandbox
      # A self-hosted runner outlives the job, so its packages and kernel settings are left to its owner.
      if: inputs.sandbox == 'bubblewrap' && runner.os == 'Linux' && runner.environment == 'github-hosted'
      shell: bash
      env:
        INPUT_SETUP: ${{ inputs.setup }}
      run: |
        packages=()
        command -v bwrap >/dev/null || packages+=(bubblewrap)
        [[ -z $INPUT_SETUP ]] || command -v pasta >/dev/null || packages+=(passt iproute2)
        if ((${#packages[@]})); then
          sudo apt-get update -qq
          sudo apt-get install -y -qq "${packages[@]}"
        fi
        # Ubuntu 24.04 and later deny bubblewrap its user namespace.
        if [[ $(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null) == 1 ]]; then
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        fi

    - id: verify
      name: Judge the change
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_TEST: ${{ inputs.test }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_MUST_PASS: ${{ inputs.must-pass }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_REQUIRE_PROOF: ${{ inputs.require-proof }}
        INPUT_MUTANTS: ${{ inputs.mutants }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        COMMIT_BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: |
        refuse() { echo "::error title=doggedly::$1"; exit 2; }
        [[ $(git rev-parse --is-shallow-repository) == false ]] ||
          refuse "The checkout has no history to compare with. Give actions/checkout 'fetch-depth: 0'."

        if [[ $INPUT_BASE ]]; then
          base=$INPUT_BASE
        elif [[ $GITHUB_BASE_REF ]]; then
          base=refs/remotes/origin/$GITHUB_BASE_REF
        elif git merge-base --is-ancestor "$COMMIT_BEFORE" HEAD 2>/dev/null; then
          base=$COMMIT_BEFORE
        else # a new or rewritten branch, or a run started by hand
          base=${DEFAULT_BRANCH:+refs/remotes/origin/$DEFAULT_BRANCH}
        fi

        flags=(--markdown --allow-empty --id action)
        add() { if [[ $2 == *[![:space:]]* ]]; then flags+=("$1=$2"); fi; }
        add_each() { while read -r line; do add "$1" "${line%$'\r'}"; done <<<"$2"; }
        add --base "$base"
        add --test "$INPUT_TEST"
        add --setup "$INPUT_SETUP"
        add --mutants "$INPUT_MUTANTS"
        add --sandbox "$INPUT_SANDBOX"
        add_each --check "$INPUT_CHECK"
        add_each --must-pass "$INPUT_MUST_PASS"
        add_each --env "$INPUT_ENV"
        case $INPUT_REQUIRE_PROOF in
          true | True | TRUE) flags+=(--require-proof) ;;
          false | False | FALSE | "") ;;
          *) refuse "require-proof must be true or false." ;;
        esac

        bin=$RUNNER_TEMP/doggedly/bin
        work=$(mktemp -d "$RUNNER_TEMP/doggedly-run.XXXXXX")
        export DOGGEDLY_HOME=$work/home

        # What the tests print must not be taken for workflow commands.
        token=$("$bin/python" -I -c 'import secrets; print(secrets.token_hex())')
        echo "::stop-commands::$token"
        status=0
        "$bin/doggedly" verify "${flags[@]}" 2>&1 >"$work/receipt.md" </dev/null | tee "$work/log" || status=$?
        cat "$work/receipt.md"
        echo "::$token::"

        if [[ ! -s $work/receipt.md ]]; then
          { printf '### doggedly could not judge the change\n\n'; tail -n 20 "$work/log" | sed 's/^/    /'; } >"$work/receipt.md"
        fi
        cat "$work/receipt.md" >>"$GITHUB_STEP_SUMMARY"
        "$bin/doggedly" show action --annotations 2>/dev/null || true
        proof=
        if "$bin/doggedly" show action --json >"$work/run.json" 2>/dev/null; then
          proof=$("$bin/python" -I -c 'import json, sys; print((json.load(sys.stdin)["output"] or {}).get("proof", ""))' <"$work/run.json")
        fi
        printf 'proof=%s\nreceipt=%s\n' "$proof" "$work/receipt.md" >>"$GITHUB_OUTPUT"
        exit "$status"
