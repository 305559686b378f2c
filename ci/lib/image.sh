# shellcheck shell=bash
# Container images made from files on disk, with no registry and no engine.

# add_libraries SOURCE_ROOT IMAGE_ROOT FILE...: copies in the ELF loader and the libraries that FILEs need.
# FILEs are paths as seen from SOURCE_ROOT.
add_libraries() {
  local source=$1 image=$2 library inside=()
  shift 2
  [ "$source" = / ] || inside=(chroot "$source")
  # The Kubernetes binaries ask for the loader though ldd calls them static, so bash's is always added.
  { "${inside[@]}" ldd /bin/bash "$@" 2>/dev/null || true; } | awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' |
    sort -u | while read -r library; do
    install -D "$source$("${inside[@]}" readlink -f "$library")" "$image$library"
  done
}

# write_image IMAGE_ROOT NAME ENTRYPOINT_JSON: writes an archive for `docker load` or `ctr import` to stdout.
write_image() {
  local root=$1 name=$2 entrypoint=$3 parts architecture digest
  parts=$(mktemp -d)
  case $(uname -m) in
    aarch64) architecture=arm64 ;;
    *) architecture=amd64 ;;
  esac
  tar -C "$root" --owner=0 --group=0 --mode=go+rX -cf "$parts/layer.tar" .
  digest=$(openssl dgst -sha256 -r "$parts/layer.tar" | cut -d' ' -f1)
  cat >"$parts/config.json" <<JSON
{"architecture": "$architecture", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], "Entrypoint": $entrypoint},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}}
JSON
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"]}]" >"$parts/manifest.json"
  tar -C "$parts" -cf - manifest.json config.json layer.tar
  rm -rf "$parts"
}
