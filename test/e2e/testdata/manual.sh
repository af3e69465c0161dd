# The reader of the manual: its machine, and what it does between a page's blocks.

"$IP" link set lo up
for address in 10.0.0.5 10.0.0.11; do "$IP" address add $address/32 dev lo; done
echo "127.0.0.1 localhost cp.internal cp-1 cp-2 cp-3 etcd-1 etcd-2 etcd-3 shop.example.com" > hosts
mount --bind hosts /etc/hosts
for folder in /var/lib /srv; do mount -t tmpfs none $folder; done
echo silent > .curlrc
export SSL_CERT_FILE=$PWD/ca.crt CURL_HOME=$PWD
trap 'echo "FAILED: $BASH_COMMAND"; tail -n 20 log' ERR

program() { printf '#!/bin/bash\n%s\n' "$2" > "$1" && chmod +x "$1"; }
mkdir bin
PATH=$PWD/bin:$PATH
# A reader lets a server start before the next command, and no test waits minutes for a bake.
program bin/controlplane '[ "$1" = serve ] && exec "$BINARY" "$@" 2>> log
case $1 in token | switch | replicas) until grep -qs "msg=serving\|demo is up" log; do sleep 0.1; done ;; esac
exec "$BINARY" "${@/#2m/1s}"'
program bin/envoy 'exec "$ENVOY_BIN" --disable-hot-restart --concurrency 1 "$@" 2> envoy.log'
program bin/sleep 'exec /bin/sleep "${1/#900/1}"'
program shop 'exec "$BINARY" demo backend shop "10.0.0.5:${2:-8080}"'
program checkout 'grep -q xds_servers "$GRPC_XDS_BOOTSTRAP"'
program deploy.sh '[ "$1" = green ]'
program stop.sh '[ "$1" = blue ]'

# "make test" is what runs this, and "make demo" builds the binary and runs its demo.
make() {
  [ "$1" = demo ] || return 0
  "$BINARY" demo --envoy "$ENVOY_BIN" > log 2>&1 &
  demo=$!
  until grep -qs 'demo is up' log; do sleep 0.1; done
}

backends() {
  controlplane demo backend blue 127.0.0.1:8081 &
  blue=$!
  controlplane demo backend green 127.0.0.1:8082 --revision 411 &
}

config() {
  cat > controlplane.yaml <<END
listeners: [{name: http, address: "127.0.0.1:18080"}]
proxies: {admin: "http://127.0.0.1:19901", traffic: "http://127.0.0.1:18080"}
services: {shop: {initial: blue, verify: {path: /}, backends: {blue: {static: ["127.0.0.1:8081"]}, green: {$1}}}}
END
}

installation() {
  backends
  controlplane serve --config controlplane.yaml &
  server=$!
  controlplane bootstrap --node one > one.yaml
  envoy -c one.yaml &
  controlplane switch shop blue
}

# The shop gets its trial, and two more services come beside it.
more_services() {
  controlplane demo backend other 127.0.0.1:8083 &
  controlplane demo backend other 127.0.0.1:8084 &
  until curl -f 127.0.0.1:8083 && curl -f 127.0.0.1:8084; do sleep 0.1; done
  local sides='initial: blue, verify: {}, backends: {blue: {static: ["127.0.0.1:8083"]}, green: {static: ["127.0.0.1:8084"]}}'
  sed -i "s|{path: /}|{path: /, before: true}|; s|^services: {|&web: {prefix: /web, $sides}, api: {prefix: /api, $sides}, |" controlplane.yaml
  controlplane apply
}

# The README's config, with Pebble in the place of Let's Encrypt.
site_with_pebble() {
  echo '{"pebble": {"listenAddress": ":14000", "managementListenAddress": ":15000", "httpPort": 80,
    "certificate": "server.crt", "privateKey": "server.key", "retryAfter": {"authz": 1, "order": 1}}}' > pebble.json
  PEBBLE_VA_NOSLEEP=1 "$PEBBLE" -config pebble.json > pebble.log 2>&1 &
  until curl -f https://cp.internal:15000/roots/0 > pebble-root.crt; do sleep 0.1; done
  export CURL_CA_BUNDLE=$PWD/pebble-root.crt
  sed 's|agree_tos: true|&, directory: "https://cp.internal:14000/dir", ca: ca.crt|' shown.yaml > controlplane.yaml
  mount -t tmpfs none /dev/shm
}

listening() { for port; do until curl -f "127.0.0.1:$port" > /dev/null; do sleep 0.1; done; done; }

config 'static: ["127.0.0.1:8082"]'
case $PAGE in
releases) cp "$EXAMPLES/../blue-green.sh" . && installation ;;
builds) cp shown.yaml controlplane.yaml && installation ;;
rollbacks)
  installation
  controlplane switch shop green
  ;;
backups | drains | evidence | maintenance | troubleshooting) installation ;;
operations)
  controlplane serve --config controlplane.yaml &
  controlplane token list # Waits for the server.
  ;;
rollouts | shadow)
  installation
  curl -s --rate 500/s '127.0.0.1:18080/?[1-100000]' > /dev/null &
  ;;
discovery) config 'registry: shop-green' && installation ;;
adopting) cp shown.yaml controlplane.yaml && backends ;;
proxies)
  program bin/envoy 'exec "$ENVOY_BIN" --concurrency 1 "$@" 2>> envoy.log'
  mount -t tmpfs none /dev/shm
  controlplane serve --config controlplane.yaml &
  ;;
api) installation ;;
access | config | health | policies) # The reader has a running site, and edits its config.
  echo 'edition: 2' >> controlplane.yaml
  installation
  cp shown.yaml controlplane.yaml
  ;;
routes) cp shown.yaml controlplane.yaml ;;
nginx) cp "$EXAMPLES"/*.yaml . ;;
replicas) "$ETCD" --data-dir etcd 2> etcd.log & ;;
esac

listed() { until controlplane nodes 2> /dev/null | grep -q "^$1 .* yes  *yes"; do sleep 0.1; done; }

before() {
  case $PAGE:$1 in
  README:*serve*) kill "$demo" && wait "$demo" && rm log && site_with_pebble ;;
  README:*switch*)
    listening 8081 9081 8082 && listed edge-1 && listed edge-2
    until curl -f https://shop.example.com/ > /dev/null; do sleep 0.1; done
    ;;
  releases:KEEP*) controlplane switch shop blue ;;
  releases:*web,api*) more_services && kill "$blue" ;;
  backups:*restore*) kill "$server" && wait "$server" && rm log ;;
  proxies:*retire*) listed edge-1 && listed edge-2 ;;
  proxies:*epoch\ 1*) listed edge-3 ;;
  replicas:*restore*) controlplane backup state.backup ;;
  discovery:*8081*) controlplane await serving 10.0.0.5:8080 ;;
  esac
}

