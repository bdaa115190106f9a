"""conda-forge: nomad. One server and no client; Consul's address is a stand-in. Healthy: 20 reads/s, 2 writes/s on 100 variables, 1 job list/s.
Variants: variables (10 variables/s at new paths, never deleted: they stay in the state store's radix trees)."""
from common import *
d = workdir("nomad"); P = 14646
backend(P + 3, lambda path: b"{}")
open(f"{d}/n.hcl", "w").write(f'''data_dir = "{d}/data"
bind_addr = "127.0.0.1"
disable_update_check = true
disable_anonymous_signature = true
log_level = "WARN"
ports {{
 http = {P}
 rpc = {P+1}
 serf = {P+2}
}}
advertise {{
 http = "127.0.0.1"
 rpc = "127.0.0.1"
 serf = "127.0.0.1"
}}
server {{
 enabled = true
 bootstrap_expect = 1
}}
consul {{
 address = "127.0.0.1:{P+3}"
 auto_advertise = false
 server_auto_join = false
 client_auto_join = false
}}
''')
def put(c, path): J(c, "PUT", f"/v1/var/{path}", {"Path": path, "Items": {"password": os.urandom(200).hex()}})
def healthy():
    r, w, l = Client(P), Client(P), Client(P)
    def write(i): put(w, f"app/{i%100}")
    def read(i): r("GET", f"/v1/var/app/{i%100}")
    def jobs(i): l("GET", "/v1/jobs")
    for i in range(100): retry(lambda: write(i))
    every(20, read); every(2, write); every(1, jobs)
vc = Client(P)
def variables(i): put(vc, f"build/{os.urandom(8).hex()}")
main(d, [f"{ENVS}/nomad/bin/nomad", "agent", f"-config={d}/n.hcl"], P, "", healthy, {"variables": (10, variables)},
     {"CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true"})
