// A flow is buffered without a limit in front of a sink that takes a tenth of what is read.
// The twin's buffer is bounded, so its reader is suspended.

import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.asCoroutineDispatcher
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.flow.buffer
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.launch
import kotlinx.coroutines.sync.Semaphore
import java.util.concurrent.LinkedBlockingQueue

private const val READS_PER_STEP = 5000
private const val WRITES_PER_STEP = 500

class Part(val serial: Int, val body: ByteArray)

fun main(args: Array<String>) {
    val capacity = if (Steps.fixed(args)) 64 else Channel.UNLIMITED
    val reads = Semaphore(Int.MAX_VALUE, Int.MAX_VALUE)
    val writes = Semaphore(Int.MAX_VALUE, Int.MAX_VALUE)
    val parts = flow {
        var serial = 0
        while (true) {
            reads.acquire()
            emit(Part(serial++, Steps.bytes(4096)))
        }
    }

    // The coroutines run on the main thread, so a step ends when none of them can go on.
    val runnable = LinkedBlockingQueue<Runnable>()
    val dispatcher = java.util.concurrent.Executor(runnable::add).asCoroutineDispatcher()
    val job = CoroutineScope(dispatcher).launch {
        parts.buffer(capacity).collect { writes.acquire() }
    }
    Steps.run {
        repeat(READS_PER_STEP) { reads.release() }
        repeat(WRITES_PER_STEP) { writes.release() }
        generateSequence(runnable::poll).forEach(Runnable::run)
        check(job.isActive)
    }
}
