// Each visitor collects a SharedFlow in the application's scope, for good. The twin cancels them.

import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.flow.MutableSharedFlow
import kotlinx.coroutines.launch

class Board {
    private val scope = CoroutineScope(SupervisorJob() + Dispatchers.Unconfined)
    private val changes = MutableSharedFlow<Int>(extraBufferCapacity = 8)

    fun visit(leaves: Boolean) {
        val view = ByteArray(4096)
        val job = scope.launch(start = CoroutineStart.UNDISPATCHED) { changes.collect { view[0] = it.toByte() } }
        if (leaves) job.cancel()
    }

    fun change() = changes.tryEmit(1)
}

fun main(args: Array<String>) {
    val board = Board()
    Steps.run {
        repeat(400) { board.visit(Steps.fixed(args)) }
        board.change()
    }
}
