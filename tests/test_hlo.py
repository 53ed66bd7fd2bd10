"""The reader of a GPU's optimised programs, on a small one in XLA's form."""

from benchmarks.hlo import Loop, Program

TEXT = """HloModule jit_step, is_scheduled=true

FileNames
1 "/anywhere/descent.py"

FunctionNames
1 "descend.<locals>.step"

FileLocations
1 {file_name_id=1 function_name_id=1 line=3 end_line=3 column=1 end_column=9}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%turned (p: f32[2,8]) -> f32[8,2] {
  %p = f32[2,8]{1,0} parameter(0)
  ROOT %t = f32[8,2]{1,0} transpose(%p), dimensions={1,0}
}

%gemm (q: f32[2,8]) -> f32[2,2] {
  %q = f32[2,8]{1,0} parameter(0)
  ROOT %d = f32[2,2]{1,0} dot(%q, %q)
}

%inner (a: f32[2,8]) -> f32[2,8] {
  %a = f32[2,8]{1,0} parameter(0)
  %c1 = (f32[2,8]{1,0}, u8[0]{0}) custom-call(%a, %a), window={size=2x2}, CONVOLUTION
  %c2 = (f32[2,8]{1,0}, u8[0]{0}) custom-call(%a, %a), window={size=2x2}, CONVOLUTION
  ROOT %c3 = (f32[2,8]{1,0}, u8[0]{0}) custom-call(%a, %a), window={size=33x33}, CONVOLUTION
}

%outer (b: f32[2,8]) -> f32[2,8] {
  %b = f32[2,8]{1,0} parameter(0)
  %f = f32[8,2]{1,0} fusion(%b), kind=kLoop, calls=%turned
  %g = f32[2,2]{1,0} fusion(%b), kind=kCustom, calls=%gemm, backend_config={"kind":"__triton_gemm"}
  %k = pred[5]{0} copy(%b)
  ROOT %w = f32[2,8]{1,0} while(%b), body=%inner, metadata={op_name="a/scan"}, TURNS
}

ENTRY %main (x: f32[2,8]) -> f32[2,8] {
  %x = f32[2,8]{1,0} parameter(0)
  %c = (f32[2,8]{1,0}, u8[0]{0}) custom-call(%x, %x), window={size=4x4 rhs_dilate=2x2}, CONVOLUTION
  ROOT %v = f32[2,8]{1,0} while(%x), body=%outer, metadata={op_name="while" stack_frame_id=1}
}
"""
PROGRAM = Program(
    TEXT.replace("CONVOLUTION", 'custom_call_target="__cudnn$convForward"').replace(
        "TURNS", 'backend_config={"known_trip_count":{"n":"13"}}'
    )
)


def test_equal_kernels_are_tuned_once_and_slow_windows_are_found():
    assert len(list(PROGRAM.kernels())) == 7
    assert (len(PROGRAM.convolutions()), len(PROGRAM.products())) == (3, 1)
    windows = [each.attribute("window") for each in PROGRAM.slow_convolutions()]
    assert windows == ["size=4x4 rhs_dilate=2x2", "size=33x33"]


def test_a_loop_has_its_place_its_turns_its_own_kernels_and_its_copies():
    assert list(PROGRAM.loops()) == [
        Loop(0, "descent.py: descend.step", None, 3, 64 + 5),
        Loop(1, "scan", 13, 3, 0),
    ]
