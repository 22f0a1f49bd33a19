#pragma once

#include <hwy/detect_targets.h>

// What the target that is being compiled can do. Kernels ask these and never compare targets, so a
// target that a later Highway adds gets the paths of those that it extends. They are macros because
// HWY_TARGET changes each time that a kernel includes itself.

// Of two x86 targets, the one with the lower bit has all the instructions of the other.
#define FL_X86_HAS(target) (HWY_ARCH_X86 && HWY_TARGET <= (target))
#define FL_IS_EMULATED ((HWY_TARGET & (HWY_SCALAR | HWY_EMU128)) != 0)

// Whether a vector has several lanes, and so halves and shuffles.
#define FL_HAS_LANES (HWY_MAX_BYTES >= 16)
#define FL_HAS_32_REGISTERS (FL_X86_HAS(HWY_AVX3) || (HWY_ARCH_ARM_A64 && !FL_IS_EMULATED))
// Where Highway emulates these, it may lose infinities and truncate.
#define FL_HAS_FLOAT16_CONVERSIONS (FL_X86_HAS(HWY_AVX2) || (HWY_ARCH_ARM_A64 && !FL_IS_EMULATED))
// Whether a masked load of whole 32- or 64-bit vectors leaves the other lanes' memory untouched.
#define FL_HAS_WIDE_MASKED_LOADS FL_X86_HAS(HWY_AVX2)
// Whether Min and Max give their second operand when either is NaN.
#define FL_MIN_MAX_KEEP_SECOND (HWY_ARCH_X86 && !FL_IS_EMULATED)
// Whether some CPUs of the target add four products of bytes to a 32-bit lane in one instruction.
#define FL_MAY_HAVE_QUAD_DOT (FL_X86_HAS(HWY_AVX2) || (HWY_ARCH_ARM_A64 && !FL_IS_EMULATED))
