#!/usr/bin/env bash
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

usage() {
  cat <<'END'
usage: ./run_dataflow.sh --project ID --region NAME --bucket NAME [--dry-run] RECIPE ARGS...

Sets up .venv, runs `pairfold RECIPE ARGS...` on Dataflow, waits, and publishes the dataset.

  --project ID     default: $GOOGLE_CLOUD_PROJECT
  --region NAME    default: $DATAFLOW_REGION
  --bucket NAME    for the staged package and temporary files; default: $DATAFLOW_BUCKET
  --dry-run        check the options and build the job; connect to nothing and write nothing

example:
  ./run_dataflow.sh --project my-project --region us-central1 --bucket my-bucket pairs \
      --items 'gs://my-bucket/items/*' --labels gs://my-bucket/labels.tsv --output gs://my-bucket/pairs
END
}

refuse() {
  echo "error: $1" >&2
  exit 2
}

if [ $# -eq 0 ]; then
  usage >&2
  exit 2
fi

project=${GOOGLE_CLOUD_PROJECT:-} region=${DATAFLOW_REGION:-} bucket=${DATAFLOW_BUCKET:-} temp_location='' output=''
arguments=() dry_run=false
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) usage; exit 0 ;;
    --dry-run) dry_run=true ;;
    --runner | --runner=*) refuse "this script always runs on Dataflow. Drop --runner, or use ./run_local.sh." ;;
    --project=* | --region=* | --bucket=* | --temp_location=* | --output=*)
      name=${1%%=*}
      printf -v "${name#--}" %s "${1#*=}" ;;
    --project | --region | --bucket | --temp_location | --output)
      [[ $# -gt 1 && $2 != --* ]] || refuse "$1 needs a value. See ./run_dataflow.sh --help."
      printf -v "${1#--}" %s "$2"
      shift ;;
    *) arguments+=("$1") ;;
  esac
  shift
done

missing=''
[ -n "$project" ] || missing+=", --project (or GOOGLE_CLOUD_PROJECT)"
[ -n "$region" ] || missing+=", --region (or DATAFLOW_REGION)"
[ -n "$bucket$temp_location" ] || missing+=", --bucket (or DATAFLOW_BUCKET)"
[ -z "$missing" ] || refuse "Dataflow needs ${missing#, }."
[[ $project =~ ^[a-z][-a-z0-9:.]+[a-z0-9]$ ]] || refuse "--project $project is not a project's id, such as my-project."
[[ $region =~ ^[a-z]+(-[a-z]+)+[0-9]+$ ]] || refuse "--region $region is not a region, such as us-central1."
if [ -z "$temp_location" ]; then
  folder=${bucket#gs://}
  [[ $folder =~ ^[a-z0-9][-_.a-z0-9]+[a-z0-9](/.*)?$ ]] ||
    refuse "--bucket $bucket is not a Cloud Storage bucket, such as my-bucket or gs://my-bucket."
  temp_location=gs://${folder%/}/pairfold-tmp
fi
[ ${#arguments[@]} -gt 0 ] || refuse "name a recipe, such as pairs. See ./run_dataflow.sh --help."
[ -n "$output" ] || refuse "--output is missing. Give a URL such as gs://my-bucket/pairs."
[[ $output == *://* ]] || refuse "--output $output is on this machine, which Dataflow's workers cannot see. Give a gs:// URL."
if $dry_run; then arguments+=(--dry-run); fi

"$root/scripts/setup_venv.sh"
exec "$root/.venv/bin/python" -P -m beam_pipeline "${arguments[@]}" --output="$output" \
  --runner=DataflowRunner --project="$project" --region="$region" --temp_location="$temp_location"
