# cmake -DINPUT=descriptors.pb -DOUTPUT=descriptors.inc -P embed.cmake
# Writes a file's bytes as the items of a C++ array of char.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1',\n" items "${digits}")
file(WRITE ${OUTPUT} "${items}")
