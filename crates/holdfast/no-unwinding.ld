/* A release build aborts on a panic and takes no backtrace, so nothing reads these 1.3 MB. */
SECTIONS { /DISCARD/ : { *(.eh_frame .eh_frame_hdr) } } INSERT AFTER .text;
