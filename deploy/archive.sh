#!/usr/bin/env bash
# Packs the binary in FOLDER, with the manual and these deployment files, as FOLDER.tar.gz.
set -euo pipefail
folder=${1:?usage: $0 FOLDER}

ln -s flotilla "$folder/nodetool"
git ls-files -z README.md 'CHANGELOG*' docs proto/flotilla/v1 deploy/*/ | tar --null --files-from - --create --file - |
  tar --extract --file - --directory "$folder"
tar --create --gzip --file "$folder.tar.gz" --directory "$(dirname "$folder")" "$(basename "$folder")"
rm -r "$folder"
