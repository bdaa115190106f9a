import java.io.IOException;
import java.util.concurrent.Semaphore;
import okhttp3.Call;
import okhttp3.Callback;
import okhttp3.OkHttpClient;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okhttp3.ResponseBody;

/** OkHttp calls are made faster than they are answered, by an interceptor and not a network. The twin's keep up. */
public final class Webhooks implements Callback {
    private final Semaphore answers = new Semaphore(0);
    private final Semaphore answered = new Semaphore(0);
    private final OkHttpClient client = new OkHttpClient.Builder().addInterceptor(chain -> {
        answers.acquireUninterruptibly();
        return new Response.Builder().request(chain.request()).protocol(Protocol.HTTP_1_1).code(200).message("OK")
            .body(ResponseBody.create(null, "")).build();
    }).build();

    @Override
    public void onFailure(Call call, IOException e) {
        answered.release();
    }

    @Override
    public void onResponse(Call call, Response response) {
        response.close();
        answered.release();
    }

    public static void main(String[] args) throws Exception {
        Webhooks hooks = new Webhooks();
        Steps.run(() -> {
            for (int i = 0; i < 400; i++) {
                RequestBody body = RequestBody.create(null, Steps.bytes(4096));
                hooks.client.newCall(new Request.Builder().url("http://127.0.0.1/").post(body).build()).enqueue(hooks);
            }
            int count = Steps.fixed(args) ? 400 : 40;
            hooks.answers.release(count);
            hooks.answered.acquire(count);
        });
    }
}
