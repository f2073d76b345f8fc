// Included in gmc_deframer: a second reading of the bytes since the last END, lost ones too.
// Its CRC is the bytewise form of the polynomial 1021, and shares no logic with gmc_crc.
reg f_reset_seen = 1'b0;
reg f_escaped;
reg [15:0] f_crc;
wire [7:0] f_byte = !f_escaped ? data_i : data_i == 8'hDC ? 8'hC0 : 8'hDB;
wire [7:0] f_top = f_crc[15:8] ^ f_byte;
wire [15:0] f_mixed = {8'h00, f_top ^ f_top >> 4};

always @(posedge clk_i) begin
  if (!rst_ni) f_reset_seen <= 1'b1;
  if (!rst_ni || (valid_i && data_i == 8'hC0)) begin
    f_escaped <= 1'b0;
    f_crc <= 16'hFFFF;
  end else if (valid_i) begin
    f_escaped <= !f_escaped && data_i == 8'hDB;
    if (f_escaped || data_i != 8'hDB) f_crc <= f_crc << 8 ^ f_mixed << 12 ^ f_mixed << 5 ^ f_mixed;
  end
end

always @*
  if (f_reset_seen) begin
    if (intact_o) an_intact_frame_has_a_good_crc : assert (f_crc == 16'h1D0F);
    if (!discarding_q && !spoilt_q)
      both_readings_agree : assert (f_crc == crc_q && f_escaped == escaped_q);
  end
