# Copy this to .github/workflows/gradfuzz.yml, and set the variable GRADFUZZ_REPOSITORY to the
# OWNER/NAME of your copy of gradfuzz. docs/guides/run-every-night.md says more.
name: gradfuzz
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: gradfuzz
env:
  ENGINE: torch
  TIME: 2h

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.GRADFUZZ_REPOSITORY }}
          path: gradfuzz
      - name: Build
        run: |
          gradfuzz/run --version
          touch gradfuzz-marks.txt
      # To test your own build of the engine, install it here, and add --python below.
      - uses: actions/cache/restore@v4
        with:
          path: gradfuzz-out
          key: gradfuzz-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: gradfuzz-
      - name: Fuzz
        run: gradfuzz/run fuzz --engine "$ENGINE" --time "$TIME" --marks gradfuzz-marks.txt
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          gradfuzz/run report --marks gradfuzz-marks.txt
          cat gradfuzz-out/report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        if: ${{ always() }}
        with:
          path: gradfuzz-out
          key: gradfuzz-${{ github.run_id }}-${{ github.run_attempt }}
      # A cache can be evicted. This holds the store too, besides the dashboard and junit.xml.
      - uses: actions/upload-artifact@v4
        if: ${{ always() }}
        with:
          name: gradfuzz-${{ github.run_attempt }}
          path: gradfuzz-out
