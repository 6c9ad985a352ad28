// The ECP5's PLL. `clk` has the oscillator's frequency times MULTIPLIER over DIVIDER, and the PLL's
// own oscillator runs at VCO_DIVIDER times that.
module leeboard_ecp5_clock #(
    parameter integer MULTIPLIER  = 4,
    parameter integer DIVIDER     = 1,
    parameter integer VCO_DIVIDER = 6
) (
    input  wire oscillator,
    output wire clk,
    output wire locked
);
  (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
  EHXPLLL #(
      .CLKI_DIV(DIVIDER), .CLKFB_DIV(MULTIPLIER), .FEEDBK_PATH("CLKOP"),
      .CLKOP_ENABLE("ENABLED"), .CLKOP_DIV(VCO_DIVIDER), .CLKOP_CPHASE(VCO_DIVIDER / 2 - 1), .CLKOP_FPHASE(0)
  ) pll (
      .CLKI(oscillator), .CLKOP(clk), .CLKFB(clk), .LOCK(locked),
      .RST(1'b0), .STDBY(1'b0), .PLLWAKESYNC(1'b0), .ENCLKOP(1'b0),
      .PHASESEL0(1'b0), .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1));
endmodule
