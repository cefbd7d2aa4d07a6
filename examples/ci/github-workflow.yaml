# Save this as .github/workflows/policy.yaml in a repository with the folders policies and manifests.
name: Policy
"on":
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
  security-events: write # for the SARIF upload
  actions: read # for the same, in a private repository
jobs:
  bylaw:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with: {go-version: stable, cache: false}
    - name: Install bylaw
      run: go install github.com/bylaw-dev/bylaw/cmd/bylaw@latest # Pin a version, so that no upgrade changes a verdict.
    - name: Test the policies
      run: bylaw test policies
    - name: Write the reports
      # The status 1 means a violation, which the last step reports. The status 2 stops the job here.
      run: |
        bylaw check -p policies -o sarif manifests > bylaw.sarif || [ $? -eq 1 ]
        bylaw check -p policies -o html manifests > bylaw.html || [ $? -eq 1 ]
    - uses: actions/upload-artifact@v4
      with: {name: policy-report, path: bylaw.html}
    - uses: github/codeql-action/upload-sarif@v3
      with: {sarif_file: bylaw.sarif, category: bylaw}
    - name: Check the manifests
      if: ${{ !cancelled() }}
      run: bylaw check -p policies manifests
