#!/usr/bin/env bash
# The JavaScript of the labelling pages passes ESLint and TypeScript's checker.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v npm > /dev/null; then
  [ "$(id -u)" = 0 ] || { echo 'Checking the JavaScript needs Node.js 18 or later, with npm.'; exit 1; }
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends nodejs npm
fi

# CI runs this beside `make lint`, and two installations into one folder would collide.
exec 9< package.json
flock 9
if [ ! node_modules/.package-lock.json -nt package-lock.json ]; then
  npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error
fi
node_modules/.bin/eslint mesa_vision/labelling/static
node_modules/.bin/tsc
