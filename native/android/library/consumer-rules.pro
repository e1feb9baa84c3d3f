# glinfer_jni.c finds this class and its methods by name, and is the only caller of fail.
-keep class org.glinfer.Native { *; }
