"""conda-forge: minio-server. One drive, no console. Healthy: 20 reads/s, 2 writes/s on 100 objects, 1 list/s.
Variants: listeners (2 bucket notification streams/s that are never closed)."""
from common import *
import hashlib, hmac
d = workdir("minio"); P = 19000; USER, PASSWORD = "tester", "testpassword1"
def signed(method, path, query=""):
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()); scope = f"{now[:8]}/us-east-1/s3/aws4_request"
    headers = {"host": f"127.0.0.1:{P}", "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}; names = ";".join(headers)
    request = "\n".join([method, path, query, *(f"{k}:{v}" for k, v in headers.items()), "", names, "UNSIGNED-PAYLOAD"])
    key = b"AWS4" + PASSWORD.encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    del headers["host"]
    return {**headers, "Authorization": f"AWS4-HMAC-SHA256 Credential={USER}/{scope}, SignedHeaders={names}, Signature={key.hex()}"}
def s3(c, method, path, query="", body=None): return c(method, path + ("?" + query if query else ""), body, signed(method, path, query))
def healthy():
    r, w, l = Client(P), Client(P), Client(P)
    retry(lambda: s3(w, "PUT", "/photos"))
    def write(i): s3(w, "PUT", f"/photos/{i%100}", body=os.urandom(20000))
    def read(i): s3(r, "GET", f"/photos/{i%100}")
    def ls(i): s3(l, "GET", "/photos", "list-type=2")
    for i in range(100): write(i)
    every(20, read); every(2, write); every(1, ls)
EVENTS = "events=s3%3AObjectRemoved%3A%2A&prefix=&suffix="
def listeners(i): stream(P, f"/photos?{EVENTS}", signed("GET", "/photos", EVENTS))
main(d, [f"{ENVS}/minio-server/bin/minio", "server", "--quiet", "--address", f"127.0.0.1:{P}", f"{d}/data"], P, "", healthy, {"listeners": (2, listeners)},
     {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off",
      "AWS_EC2_METADATA_DISABLED": "true"})
