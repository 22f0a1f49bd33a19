fuseline_layer(core EXPORTED PUBLIC fmt::fmt Threads::Threads)
