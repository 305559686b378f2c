# shellcheck shell=bash
# A kind node image built from packages, for machines that reach no image registry.
# Needs common.sh, debian.sh and image.sh.
# shellcheck disable=SC2154 # They set repo and debian_keyring.

# Debian 12, because Debian 13's systemd refuses hosts with cgroup v1.
fill_node_system() {
  local mirror
  mirror=$(debian_mirror)
  install_packages mmdebstrap
  say "building the node's root file system"
  mmdebstrap --quiet --variant=essential --keyring="$debian_keyring" \
    --include=systemd,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,iptables,iproute2,conntrack \
    --include=procps,mount,mawk,busybox \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    bookworm "$1/root" "deb $mirror bookworm main"
}

node_system() {
  cached "node-system-$(declare -f fill_node_system | sha256sum | cut -c1-12)" fill_node_system
}

# stage_image NODE_ROOT NAME ENTRYPOINT_JSON FILE...: leaves an image of the node's FILEs in the node's /images.
stage_image() {
  local node=$1 name=$2 entrypoint=$3 file root=$1/staging
  shift 3
  mkdir -p "$root" "$node/images"
  for file; do
    mkdir -p "$root$(dirname "$file")"
    cp -a "$node$file" "$root$file"
  done
  # shellcheck disable=SC2046 # No name here holds a space.
  add_libraries "$node" "$root" $(cd "$root" && find . -type f | cut -c2-)
  write_image "$root" "$name" "$entrypoint" >"$node/images/$(basename "$name").tar"
  rm -rf "$root"
}

# Stages an image for everything that kubeadm starts, under the names that it will ask for.
stage_control_plane() {
  local node=$1 version=$2 names name binary etcd xtables
  names=$("$node/usr/bin/kubeadm" config images list --kubernetes-version "v$version")

  for binary in kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do
    install "$(tool "$binary@$version")" "$node/usr/local/bin/$binary"
    local files=("/usr/local/bin/$binary")
    if [ $binary = kube-proxy ]; then
      for name in {ip,ip6}tables{,-save,-restore}; do
        ln -sf /usr/sbin/xtables-nft-multi "$node/usr/local/bin/$name"
        files+=("/usr/local/bin/$name")
      done
      xtables=$(cd "$node" && echo usr/lib/*/xtables)
      files+=(/usr/sbin/xtables-nft-multi /usr/sbin/conntrack "/$xtables")
    fi
    stage_image "$node" "$(grep "/$binary:" <<<"$names")" null "${files[@]}"
    rm "$node/usr/local/bin/$binary"
  done

  etcd=$(newer_etcd)/etcd
  install "$etcd" "$node/usr/local/bin/etcd"
  "$etcd" --version | awk 'NR == 1 { print $3 "-0" }' >"$node/kind/etcd-tag"
  name=$(grep /etcd: <<<"$names")
  stage_image "$node" "${name%:*}:$(cat "$node/kind/etcd-tag")" null /usr/local/bin/etcd
  rm "$node/usr/local/bin/etcd"

  name=$(grep /pause: <<<"$names")
  stage_image "$node" "$name" '["/bin/busybox", "sleep", "2147483647"]' /bin/busybox
  sed -i "s|@PAUSE_IMAGE@|$name|" "$node/etc/containerd/config.toml"
}

# Moves the staged images into the node's own containerd, which runs just for that in namespaces of its own.
import_staged_images() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  unshare --net --mount --pid --fork --kill-child chroot "$1" sh -ec '
    mount -t proc proc /proc
    containerd --log-level fatal &
    for image in /images/*.tar; do
      ctr --connect-timeout 60s --namespace k8s.io images import --no-unpack "$image" >/dev/null
    done
    kill $!
    wait
    rm -rf /images /run/containerd'
}

fill_node_image() {
  local version=$1 node=$2/root system binary
  system=$(node_system)
  say "building the node image for Kubernetes $version"
  cp -a "$system/root" "$node"
  cp -r "$repo/ci/node-image/." "$node"
  echo "v$version" >"$node/kind/version"
  for binary in kubeadm kubelet kubectl; do
    install "$(tool "$binary@$version")" "$node/usr/bin/$binary"
  done
  chroot "$node" systemctl --quiet enable containerd kubelet
  # Each of these would act on the host's kernel or console.
  chroot "$node" systemctl --quiet mask getty.target console-getty.service systemd-udevd.service \
    systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-modules-load.service systemd-sysctl.service \
    systemd-pstore.service fstrim.timer
  stage_control_plane "$node" "$version"
  import_staged_images "$node"
  tar -C "$node" -cf "$2/node.tar" .
  rm -rf "$node"
}

node_recipe_digest() {
  (cd "$repo/ci" && find lib/node-image.sh lib/image.sh node-image -type f | LC_ALL=C sort | xargs cat | sha256sum | cut -c1-12)
}

# Prints the path of the root file system, as a tar, of a node of that Kubernetes version.
node_archive() {
  local folder
  folder=$(cached "node-$1-$(node_recipe_digest)" fill_node_image "$1")
  echo "$folder/node.tar"
}

# load_node_image ARCHIVE NAME: gives the engine that root file system as an image.
load_node_image() {
  docker import --change 'ENV container=docker' --change 'STOPSIGNAL SIGRTMIN+3' \
    --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
    --change 'ENTRYPOINT ["/usr/local/bin/entrypoint"]' "$1" "$2" >/dev/null
}
