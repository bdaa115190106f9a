// A flow has a small buffer and then an unlimited one, in front of a sink that alternates IO and
// delay, so that a dump finds it parked in a different place each time. The twin bounds both.

import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.buffer
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.launch
import kotlinx.coroutines.sync.Semaphore
import kotlinx.coroutines.withContext

class Row(val body: ByteArray)

fun main(args: Array<String>) {
    val reads = Semaphore(Int.MAX_VALUE, Int.MAX_VALUE)
    val source = flow {
        while (true) {
            reads.acquire()
            emit(ByteArray(2048))
        }
    }
    CoroutineScope(Dispatchers.Default).launch {
        source.buffer(16).map(::Row).buffer(if (Steps.fixed(args)) 16 else Channel.UNLIMITED).collect {
            withContext(Dispatchers.IO) { Thread.sleep(20) }
            delay(20)
        }
    }
    Steps.run {
        repeat(3000) { reads.release() }
        Thread.sleep(200)
    }
}
