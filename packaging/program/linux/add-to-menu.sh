#!/bin/sh
# Adds Triage to the current user's application menu. With --remove, removes it.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
data=${XDG_DATA_HOME:-$HOME/.local/share}
entry=$data/applications/triage.desktop
icon=$data/icons/hicolor/scalable/apps/triage.svg

if [ "${1:-}" = --remove ]; then
  rm -f "$entry" "$icon"
  echo "Triage is no longer in the menu."
  exit
fi

mkdir -p "$(dirname "$entry")" "$(dirname "$icon")"
cp "$here/triage.svg" "$icon"
# A desktop entry escapes its command twice: as an argument, then as a value.
quoted=$(printf %s "$here/triage-gui" | sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
{
  grep -v '^Exec=' "$here/triage.desktop"
  printf 'Exec="%s" %%f\n' "$quoted"
} >"$entry"
echo "Triage is in the menu. Run this again if you move its folder."
